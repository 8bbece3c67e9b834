#include "src/heap/resident.h"

#include <math.h>

#include "src/common/hash.h"
#include "src/heap/heap.h"
#include "src/heap/ownership.h"

// Every process has some static data and some stack. They get rows once they matter.
enum { SMALLEST_UNNAMED_ROW = 1 << 20 };

// Where readings are far apart, a rise between two is taken to have come in up to so many steps.
enum { MOST_STEPS = 16 };

struct row_sum {
  struct live_row *row;
  int64_t in_timeline;
  // Of the update under way:
  struct row_parts {
    double count, resident, forked;
    double judged; // the part of `resident` that goes into the timeline
    double kept;   // the part of that which was there last time
    double unread; // the size of what has come since the survey began
  } parts;
};

struct update {
  struct process *process;
  uint64_t time;
};

// A mapping or a block.
struct piece {
  struct pages_seen *pages;
  double weight;
  uint64_t size;
  uint64_t born;   // since the process started: when its pages came, if the row is new
  bool is_foreign; // shared memory from its parent, whose pages others may have made resident
};

// A host chooses its weights, so sums are kept far from overflowing.
static int64_t whole(double value) {
  return llround(fmin(value, (double)WIRE_MAX_BLOCK));
}

static struct row_sum *sum_for(struct process *process, struct live_row *row) {
  struct row_sum *sum = map_find(&process->resident.sums, hash_mix((uintptr_t)row), NULL, NULL);
  if (sum == NULL) {
    map_add(&process->resident.sums, hash_mix((uintptr_t)row), sum = NEW(struct row_sum));
    sum->row = row;
    row->users++;
  }
  return sum;
}

// With `is_backdated`, its pages were resident before the first reading, and are no rise.
static void add_piece(struct process *process, struct live_row *row, struct piece piece,
                      bool is_backdated) {
  struct pages_seen *pages = piece.pages;
  struct row_sum *sum = sum_for(process, row);
  double resident = piece.weight * (double)pages->resident;
  sum->parts.count += piece.weight;
  sum->parts.resident += resident;
  sum->parts.forked += piece.weight * (double)pages->forked;
  sum->parts.unread += pages->is_read ? 0 : piece.weight * (double)piece.size;
  if (piece.is_foreign)
    return;
  if (is_backdated && sum->in_timeline < (int64_t)WIRE_MAX_BLOCK) {
    CHANGE_TIMELINE(process, row, timeline_add(&row->row.timeline, piece.born, whole(resident)));
    sum->in_timeline += whole(resident);
    pages->counted = pages->resident;
  }
  sum->parts.judged += resident;
  sum->parts.kept += fmin(resident, piece.weight * (double)pages->counted);
  pages->counted = pages->resident;
}

static bool is_first_update(const struct process *process) {
  return process->resident.updated_at == 0;
}

static void add_mapping(struct live_mapping *mapping, void *context) {
  struct process *process = context;
  bool is_inherited = process->forked && mapping->time < process->identity.start_time;
  add_piece(process, mapping->row,
            (struct piece){&mapping->pages, mapping->weight, mapping->end - mapping->start,
                           process_elapsed(process, mapping->time),
                           is_inherited && mapping->is_shared},
            is_first_update(process));
}

static double blocks_in(const struct process *process, const struct sample *sample) {
  return (double)process_weigh(process, sample).bytes / fmax((double)sample->size, 1);
}

static bool has_resident_row(const struct site *site) {
  ROW_EACH(row, site)
    if (row->row.kind == ROW_RESIDENT_BLOCK)
      return true;
  return false;
}

// A block counts as wholly resident, unless its site has been seen to leave pages untouched.
static void add_large_blocks(struct process *process) {
  struct map new_sites = {0};
  struct large_block *block;
  MAP_EACH(block, &process->blocks.large) {
    const struct sample *sample = sample_map_find(&process->samples, block->address);
    struct site *site = sample->row->site;
    if (block->pages.is_read && (uint64_t)block->pages.resident < sample->size / 4 * 3 &&
        !has_resident_row(site) && !map_find(&new_sites, hash_mix((uintptr_t)site), NULL, NULL))
      map_add(&new_sites, hash_mix((uintptr_t)site), site);
  }
  MAP_EACH(block, &process->blocks.large) {
    const struct sample *sample = sample_map_find(&process->samples, block->address);
    struct site *site = sample->row->site;
    bool is_new = map_find(&new_sites, hash_mix((uintptr_t)site), NULL, NULL) != NULL;
    if (!is_new && !has_resident_row(site))
      continue;
    double weight = blocks_in(process, sample);
    uint64_t class = weight > 1.01 ? process->interval : 0;
    add_piece(process, row_get(process, site, ROW_RESIDENT_BLOCK, class, false),
              (struct piece){&block->pages, weight, .size = sample->size}, is_new);
  }
  map_clear(&new_sites);
}

static void add_pinned(struct process *process) {
  const struct slab_fill *fill;
  MAP_EACH(fill, &process->blocks.slabs) {
    const struct sample *sample = sample_map_find(&process->samples, fill->address);
    if (!(sample->flags & SAMPLE_OWNED))
      continue;
    struct row_sum *sum =
        sum_for(process, row_get(process, sample->row->site, ROW_PINNED, 0, false));
    sum->parts.count += blocks_in(process, sample);
    sum->parts.resident += blocks_in(process, sample) * slab_pinned_bytes(fill, sample);
  }
}

static void add_unnamed(struct process *process, struct pages_seen *pages, uint64_t call,
                        enum row_kind kind, enum row_source source) {
  if (pages->resident < SMALLEST_UNNAMED_ROW)
    return;
  struct site key = {
      .stack = call_get(&process->heap->tree, NULL, NULL, call), .thread = "", .entry = source};
  add_piece(process, row_get(process, site_get(process, &key), kind, 0, false),
            (struct piece){pages, .weight = 1}, is_first_update(process));
}

static void add_rise(const struct update *update, struct live_row *row, int64_t bytes) {
  struct process *process = update->process;
  uint64_t gap = update->time - process->resident.updated_at;
  uint64_t steps = min_u64(gap / longest_tick(update->time, 0) + 1, MOST_STEPS);
  for (uint64_t left = steps; left > 0 && bytes > 0; left--) {
    uint64_t born = update->time - (left - 1) * (gap / steps);
    int64_t part = bytes / (int64_t)left;
    CHANGE_TIMELINE(process, row, timeline_add(&row->row.timeline, born, part));
    bytes -= part;
  }
}

// Which bytes went is not known. In a sampled row the oldest do, which shows its whole sampling
// error; in an exact one the youngest, which leaves what has lasted in plain sight.
static void move_timeline(const struct update *update, struct row_sum *sum, double carried) {
  struct live_row *row = sum->row;
  int64_t now = whole(sum->parts.judged + carried);
  int64_t kept = whole(fmin(sum->parts.kept + carried, (double)sum->in_timeline));
  void (*take)(struct timeline **, uint64_t, int64_t) =
      row->row.block_size > 0 ? timeline_remove_oldest : timeline_remove_youngest;
  // A net rise is spread over the time between the two readings.
  int64_t rise = now > sum->in_timeline ? now - sum->in_timeline : 0;
  CHANGE_TIMELINE(update->process, row,
                  take(&row->row.timeline, update->time, sum->in_timeline - kept));
  if (now - kept > rise)
    CHANGE_TIMELINE(update->process, row,
                    timeline_add(&row->row.timeline, update->time, now - kept - rise));
  add_rise(update, row, rise);
  sum->in_timeline = now;
}

static void settle(const struct update *update, struct row_sum *sum) {
  struct live_row *row = sum->row;
  // realloc and mremap move pages to a piece that has not been read. So such a piece keeps its row
  // from falling, but never raises it.
  double carried = fmax(fmin((double)sum->in_timeline - sum->parts.judged, sum->parts.unread), 0);
  struct amount held = {whole(sum->parts.count), whole(sum->parts.resident + carried)};
  struct amount own = {held.objects, held.bytes - whole(sum->parts.forked)};
  held.objects = held.bytes > 0 ? held.objects : 0;
  own.objects = own.bytes > 0 ? own.objects : 0;
  row_change_held(update->process, row, amount_minus(held, row->held));
  row_change_live(update->process, row, amount_minus(own, row->row.amounts[LIVE]));
  row->row.amounts[AT_EXIT] = own;
  move_timeline(update, sum, carried);
  sum->parts = (struct row_parts){0};
}

void resident_rows_update(struct process *process, uint64_t time) {
  struct resident_rows *rows = &process->resident;
  struct update update = {process, max_u64(time, rows->updated_at + 1)};
  mapping_set_each(&process->mappings, add_mapping, process);
  add_large_blocks(process);
  add_pinned(process);
  add_unnamed(process, &rows->static_data, CALL_STATIC_DATA, ROW_MAPPING, SOURCE_STATIC_DATA);
  add_unnamed(process, &rows->main_stack, CALL_MAIN_STACK, ROW_THREAD_STACK, SOURCE_MAIN_STACK);

  struct map remaining = {0};
  struct row_sum *sum;
  MAP_EACH(sum, &rows->sums) {
    settle(&update, sum);
    if (sum->row->held.bytes > 0) {
      map_add(&remaining, hash_mix((uintptr_t)sum->row), sum);
    } else {
      sum->row->users--;
      free(sum);
    }
  }
  map_clear(&rows->sums);
  rows->sums = remaining;
  rows->updated_at = update.time;
}

void resident_rows_clear(struct resident_rows *rows) {
  struct row_sum *sum;
  MAP_EACH(sum, &rows->sums)
    sum->row->users--;
  map_free_items(&rows->sums);
}
