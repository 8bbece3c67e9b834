#include "src/heap/ownership.h"

#include "src/common/hash.h"
#include "src/heap/family.h"

// During a replay, blocks that are long gone count beside new ones. That total is no peak.
#define PEAK_PAUSE SECOND

static void change_owned(struct process *process, const struct sample *sample,
                         struct amount change) {
  struct row *row = &sample->row->row;
  row_change_live(process, sample->row, change);
  if (!(sample->flags & SAMPLE_LEFT_BEHIND))
    row->amounts[AT_EXIT] = amount_plus(row->amounts[AT_EXIT], change);
}

// An inherited block enters a timeline when that process becomes its owner. The sample does not
// keep that time, so disown takes the oldest inherited bytes out of the timeline.
static void own(struct process *process, struct sample *sample, struct amount weight, uint64_t now,
                bool restored) {
  struct live_row *row = sample->row;
  sample->flags |= SAMPLE_OWNED;
  change_owned(process, sample, weight);
  uint64_t born = process_elapsed(process, row->row.inherited ? now : sample->time);
  if (restored && !row->row.inherited && !process->replaying)
    CHANGE_TIMELINE(
        process, row,
        timeline_restore(&row->row.timeline, born, process_elapsed(process, now), weight.bytes));
  else
    CHANGE_TIMELINE(process, row, timeline_add(&row->row.timeline, born, weight.bytes));
}

static void disown(struct process *process, struct sample *sample, struct amount weight,
                   uint64_t now) {
  struct live_row *row = sample->row;
  change_owned(process, sample, amount_negated(weight));
  sample->flags &= ~(unsigned)(SAMPLE_OWNED | SAMPLE_LEFT_BEHIND);
  uint64_t died = process_elapsed(process, now);
  if (row->row.inherited)
    CHANGE_TIMELINE(process, row, timeline_remove_oldest(&row->row.timeline, died, weight.bytes));
  else
    CHANGE_TIMELINE(process, row,
                    timeline_remove(&row->row.timeline, process_elapsed(process, sample->time),
                                    died, weight.bytes));
}

// When an owner lets go of a block that a running relative still holds, that one becomes its owner.
static void pass_on(struct process *process, const struct sample *sample, unsigned flags) {
  if (!(flags & SAMPLE_OWNED) || !(flags & SAMPLE_SHARED))
    return;
  struct holder heir = family_find_holder(process, sample, RUNNING_HOLDER, 0);
  if (heir.sample == NULL || (heir.sample->flags & SAMPLE_OWNED))
    return;
  heir.sample->flags |= flags & SAMPLE_LEFT_BEHIND;
  own(heir.process, heir.sample, process_weigh(heir.process, heir.sample), process->clock, false);
}

// For a restored sample. Returns whether this process becomes its owner.
static bool meet_relatives(struct process *process, struct sample *sample) {
  bool inherited = sample->row->row.inherited;
  struct holder twin =
      family_find_holder(process, sample, RUNNING_HOLDER, inherited ? 0 : SAMPLE_OWNED);
  if (twin.sample == NULL) {
    if (inherited && family_find_holder(process, sample, ENDED_HOLDER, 0).sample != NULL)
      sample->flags |= SAMPLE_LEFT_BEHIND;
    return true;
  }
  sample->flags |= SAMPLE_SHARED;
  twin.sample->flags |= SAMPLE_SHARED;
  process->shares_samples = twin.process->shares_samples = true;
  if (!inherited)
    disown(twin.process, twin.sample, process_weigh(twin.process, twin.sample), process->clock);
  return !inherited;
}

// Takes a sample out of all figures, and returns its weight.
static struct amount release(struct process *process, struct sample *sample) {
  struct amount weight = process_weigh(process, sample);
  unsigned flags = sample->flags;
  row_change_held(process, sample->row, amount_negated(weight));
  block_pages_remove(process, sample, weight);
  if (flags & SAMPLE_OWNED)
    disown(process, sample, weight, process->clock);
  pass_on(process, sample, flags);
  process->stale_samples -= (flags & SAMPLE_STALE) != 0;
  sample->row->freed_time = sample->time;
  sample->row->users--;
  return weight;
}

static void pause_peaks(struct process *process, uint64_t until) {
  process->held.paused_until = until == 0 ? 0 : UINT64_MAX;
  process->heap->live.paused_until = until;
}

void ownership_add(struct process *process, struct site *site, enum row_kind kind,
                   const struct wire_alloc *record, bool restored) {
  struct sample *sample = sample_map_claim(&process->samples, record->address);
  if (sample->row != NULL && restored && sample->time == record->time) {
    process->stale_samples -= (sample->flags & SAMPLE_STALE) != 0;
    sample->flags &= ~(unsigned)SAMPLE_STALE;
    return;
  }
  if (sample->row != NULL)
    release(process, sample);
  if (restored && process->stale_samples > 0)
    pause_peaks(process, process->clock + PEAK_PAUSE);

  bool inherited = process->forked && record->time < process->identity.start_time;
  struct live_row *row = row_get(process, site, kind, record->size, inherited);
  // Not derived from the address or the time, so that a seeded run gives the same figures again.
  uint64_t dither = hash_mix(process->heap->events) >> (64 - DITHER_BITS);
  *sample = (struct sample){record->address, record->time, record->size, dither, 0, NULL};
  sample->row = row;
  row->users++;

  struct amount weight = process_weigh(process, sample);
  // Outside a replay, a restored block is one whose realloc failed.
  if (!inherited && (!restored || process->replaying)) {
    row->row.amounts[ALLOCATED] = amount_plus(row->row.amounts[ALLOCATED], weight);
    process->heap->allocated = amount_plus(process->heap->allocated, weight);
  }
  row_change_held(process, row, weight);
  block_pages_add(process, sample, weight);
  if (!restored || meet_relatives(process, sample))
    own(process, sample, weight, process->clock, restored);
}

void ownership_remove(struct process *process, uint64_t address) {
  struct sample *sample = sample_map_find(&process->samples, address);
  if (sample == NULL)
    return;
  struct live_row *row = sample->row;
  int64_t bytes = release(process, sample).bytes;
  process->freed = (int64_t)min_u64((uint64_t)process->freed + (uint64_t)bytes, INT64_MAX);
  unsigned class = lifetime_class(process->clock - min_u64(sample->time, process->clock));
  if (!row->row.inherited)
    CHANGE_TIMELINE(process, row, timeline_add_lifetime(&row->row.timeline, class, bytes));
  sample_map_remove(&process->samples, sample);
}

void ownership_begin_replay(struct process *process) {
  struct sample *sample;
  SAMPLE_EACH(sample, &process->samples)
    sample->flags |= SAMPLE_STALE;
  process->stale_samples = process->samples.count;
  process->replaying = true;
}

static bool release_if_stale(struct sample *sample, void *process) {
  bool is_stale = sample->flags & SAMPLE_STALE;
  if (is_stale)
    release(process, sample);
  return !is_stale;
}

void ownership_end_replay(struct process *process) {
  if (process->stale_samples > 0)
    sample_map_filter(&process->samples, release_if_stale, process);
  process->replaying = false;
  if (process->held.paused_until == 0)
    return;
  pause_peaks(process, 0);
  peak_counter_add(&process->held, (struct amount){0, 0}, process->clock);
  peak_counter_add(&process->heap->live, (struct amount){0, 0}, process->clock);
}

// Only its own blocks stay, for a child whose replay is still to come.
static bool bequeath(struct sample *sample, void *context) {
  struct process *process = context;
  bool is_own = !sample->row->row.inherited;
  bool is_left_behind = is_own && process->state == PROCESS_ENDED;
  pass_on(process, sample, sample->flags | (is_left_behind ? SAMPLE_LEFT_BEHIND : 0));
  sample->row->users -= !is_own;
  return is_own;
}

void ownership_end(struct process *process, enum process_state state) {
  struct heap *heap = process->heap;
  ARRAY_EACH(site, process->rows.sites) {
    ROW_EACH(row, *site) {
      part_save(&row->live_at_peak, row->row.amounts[LIVE], &heap->live);
      if (row->row.inherited)
        row->row.amounts[AT_EXIT] = (struct amount){0, 0};
    }
  }
  peak_counter_add(&heap->live, amount_negated(process->live), process->clock);
  process->live = (struct amount){0, 0};
  process->state = state;
  family_note_end(process);
  if (process->forked || process->shares_samples)
    sample_map_filter(&process->samples, bequeath, process);
}

void ownership_drop_all(struct process *process) {
  uint64_t died = process_elapsed(process, process->clock);
  sample_map_clear(&process->samples);
  ARRAY_EACH(site, process->rows.sites) {
    ROW_EACH(row, *site) {
      CHANGE_TIMELINE(process, row, timeline_remove_oldest(&row->row.timeline, died, INT64_MAX));
      row_change_held(process, row, amount_negated(row->held));
      row->row.amounts[LIVE] = row->row.amounts[AT_EXIT] = (struct amount){0, 0};
      row->users = 0;
    }
  }
}
