#include "src/heap/copy.h"

#include <stdio.h>
#include <sys/wait.h>

#include "src/base/clock.h"
#include "src/common/hash.h"
#include "src/heap/ownership.h"

enum { SITES_PREFETCHED = 32 };

bool heap_filter_takes(const struct heap_filter *filter, const struct process *process) {
  return (filter->only == NULL || filter->only == process) &&
         (!filter->restricted || filter->owner == process->owner) &&
         (filter->retiring_at == 0 || process_may_retire(process, filter->retiring_at));
}

struct ending process_ending(const struct process *process) {
  int status = process->wait_status;
  if (process->state == PROCESS_RUNNING)
    return (struct ending){ENDING_NONE, CODE_UNKNOWN};
  if (process->state == PROCESS_REPLACED)
    return (struct ending){process->blind.dropped ? ENDING_DROPPED : ENDING_REPLACED, CODE_UNKNOWN};
  if (process->oom_killed)
    return (struct ending){ENDING_OOM_KILLED, status < 0 ? CODE_UNKNOWN : SIGKILL};
  if (status < 0)
    return (struct ending){process->exited_normally ? ENDING_EXITED : ENDING_UNKNOWN, CODE_UNKNOWN};
  return WIFEXITED(status) ? (struct ending){ENDING_EXITED, WEXITSTATUS(status)}
                           : (struct ending){ENDING_SIGNALLED, WTERMSIG(status)};
}

static void copy_python_gap(struct heap_copy *copy, const struct process *process) {
  uint32_t version = process->blind.python_version;
  char detail[32] = "3.8 or older";
  if (version != 0)
    snprintf(detail, sizeof detail, "%u.%u", version >> 24, version >> 16 & 0xff);
  if (process->blind.python_gaps & WIRE_INTERPRETER_UNKNOWN)
    recording_add_gap(copy->recording, &(struct gap){GAP_UNKNOWN_PYTHON, process->pid,
                                                     process->owner, process->name, 1, detail});
}

static void copy_gaps(struct heap_copy *copy, const struct process *process, uint64_t now) {
  const struct blind_spots *blind = &process->blind;
  bool is_replaced = process->state == PROCESS_REPLACED;
  bool is_behind = blind->out_of_date && !is_replaced;
  bool has_no_successor = is_replaced && !process->has_successor && blind->dropped == NULL &&
                          (copy->filter.is_final || process->end_time + SUCCESSOR_WAIT <= now);
  const uint64_t counts[GAP_REASON_COUNT] = {
      [GAP_DROPPED] = blind->dropped != NULL,
      [GAP_OUT_OF_DATE] = is_behind ? max_u64(blind->skipped, 1) : 0,
      [GAP_LOST_EVENTS] = blind->lost,
      [GAP_SKIPPED_EVENTS] = is_behind ? 0 : blind->skipped,
      [GAP_LOST_CHILDREN] = blind->unfollowed,
      [GAP_LOST_AT_EXEC] = has_no_successor && process->exec != WIRE_EXEC_LISTING &&
                           process->exec != WIRE_EXEC_ELSEWHERE,
      [GAP_OTHER_COLLECTOR] = has_no_successor && process->exec == WIRE_EXEC_ELSEWHERE,
      [GAP_OWN_ALLOCATOR] = blind->own_allocator && !process->forked ? 1 + blind->patch_outcome : 0,
      [GAP_NO_OUTBOX] = blind->without_outbox,
      [GAP_EARLIER_BLOCKS] = blind->is_attached,
      [GAP_PYTHON_OBJECTS] = (blind->python_gaps & WIRE_INTERPRETER_NO_OBJECTS) != 0,
      [GAP_PYTHON_NAMES] = (blind->python_gaps & WIRE_INTERPRETER_NAMES_FULL) != 0,
  };
  for (enum gap_reason reason = 0; reason < GAP_REASON_COUNT; reason++)
    if (counts[reason] > 0 || (reason == GAP_OWN_ALLOCATOR && blind->own_allocator))
      recording_add_gap(copy->recording,
                        &(struct gap){reason, process->pid, process->owner, process->name,
                                      (int64_t)min_u64(counts[reason], INT64_MAX),
                                      reason == GAP_DROPPED ? blind->dropped : NULL});
  copy_python_gap(copy, process);
}

static void copy_gaps_of_all(struct heap_copy *copy) {
  const struct heap *heap = copy->heap;
  ARRAY_EACH(process, heap->unprofiled)
    recording_add_gap(copy->recording,
                      &(struct gap){GAP_NEVER_CONNECTED, process->pid, 0, process->name, 1, NULL});
  if (heap->refused > 0)
    recording_add_gap(copy->recording, &(struct gap){.reason = GAP_REFUSED,
                                                     .count = (int64_t)heap->refused,
                                                     .detail = heap->refusal});
}

// Called again after its last row, so that no timeline outlasts its process.
static void set_duration(struct recorded_process *out, const struct process *process) {
  uint64_t start = process->heap->start_time + (uint64_t)out->start;
  uint64_t end = process->state == PROCESS_RUNNING ? clock_now()
                 : process->died_at != 0           ? process->died_at
                                                   : process->end_time;
  out->duration = max_u64(end - min_u64(start, end), process->horizon);
  out->tick = longest_tick(out->duration, process->rows.extra_levels);
}

static uint32_t copy_process(struct heap_copy *copy, const struct process *process) {
  struct recorded_process out = process->recorded;
  out.pid = process->pid;
  out.owner = process->owner;
  out.name = process->name;
  out.command = process->command;
  out.is_command = process->pid == copy->heap->command_pid;
  out.forked = process->forked;
  out.ending = process_ending(process);
  out.interval = (int64_t)process->interval;
  out.peak_bytes = process->held.peak_bytes;
  out.most_objects = process->held.most_objects;
  if (copy->filter.detail != DETAIL_ALL)
    out.readings.count = 0;
  copy_gaps(copy, process, clock_now());
  return recording_add_process(copy->recording, &out);
}

static uint32_t copy_stack(struct heap_copy *copy, struct heap_call *call, uint64_t time) {
  uint64_t hash = hash_mix((uintptr_t)call);
  bool is_timeless = !call_has_generated_code(call);
  uintptr_t number = is_timeless ? (uintptr_t)map_find(&copy->known_stacks, hash, NULL, NULL) : 0;
  if (number == 0) {
    ARRAY_ADD(copy->stacks, (struct copied_stack){call_retain(call), time});
    number = copy->stacks.count;
    if (is_timeless)
      map_add(&copy->known_stacks, hash, (void *)number);
  }
  return (uint32_t)number - 1;
}

static struct row row_in_view(const struct heap_copy *copy, const struct process *process,
                              const struct live_row *live) {
  struct row row = live->row;
  row.process = copy->process;
  if (copy->filter.detail != DETAIL_ALL)
    row.timeline = NULL;
  if (copy->filter.only != NULL) {
    row.amounts[LIVE] = row.amounts[AT_EXIT] = live->held;
    row.amounts[AT_PEAK] = row_held_at_peak(process, live);
  } else {
    row.amounts[AT_PEAK] = row_live_at_peak(process, live);
  }
  return row;
}

// Moves `weight` from one row to the other, if it is there.
static void take_out(struct row *part, struct row *rest, enum measure measure,
                     struct amount weight) {
  struct amount left = amount_minus(rest->amounts[measure], weight);
  if (left.bytes >= 0 && left.objects >= 0) {
    part->amounts[measure] = weight;
    rest->amounts[measure] = left;
  }
}

static struct row split_off(struct heap_copy *copy, struct process *process,
                            const struct sample *sample, struct row *rest) {
  struct row part = *rest;
  memset(part.amounts, 0, sizeof part.amounts);
  part.timeline = NULL;
  struct amount weight = process_weigh(process, sample);
  bool is_own_view = copy->filter.only != NULL;
  take_out(&part, rest, ALLOCATED, weight);
  take_out(&part, rest, LIVE, weight);
  if (is_own_view || !(sample->flags & SAMPLE_LEFT_BEHIND))
    take_out(&part, rest, AT_EXIT, weight);
  if (sample->time <= (is_own_view ? process->held : process->heap->live).peak_time)
    take_out(&part, rest, AT_PEAK, weight);
  if (copy->filter.detail == DETAIL_ALL && !part.inherited) {
    uint64_t born = process_elapsed(process, sample->time);
    timeline_add(&rest->timeline, born, -weight.bytes);
    timeline_add(&part.timeline, born, weight.bytes);
  }
  return part;
}

// A sample in generated code gets a row of its own, to be named by its time. One that is too young
// keeps only its place in ALLOCATED. `remainders` gets what is left of their rows.
static void copy_samples(struct heap_copy *copy, struct process *process, struct map *remainders) {
  uint64_t now = clock_now(), age = copy->filter.older_than;
  uint64_t born_by = age == 0 ? UINT64_MAX : now - min_u64(age, now);
  const struct sample *sample;
  SAMPLE_EACH(sample, &process->samples) {
    struct heap_call *stack = sample->row->site->stack;
    if ((sample->time <= born_by && !call_has_generated_code(stack)) ||
        (copy->filter.only == NULL && !(sample->flags & SAMPLE_OWNED)))
      continue;
    uint64_t hash = hash_mix((uintptr_t)sample->row);
    struct row *rest = map_find(remainders, hash, NULL, NULL);
    if (rest == NULL) {
      *(rest = NEW(struct row)) = row_in_view(copy, process, sample->row);
      timeline_share(rest->timeline);
      map_add(remainders, hash, rest);
    }
    struct row part = split_off(copy, process, sample, rest);
    if (sample->time > born_by)
      part.amounts[LIVE] = part.amounts[AT_EXIT] = (struct amount){0, 0};
    part.stack = copy_stack(copy, stack, sample->time);
    merge_row(&copy->merge, &part);
    timeline_release(part.timeline);
  }
}

static void copy_site(struct heap_copy *copy, const struct process *process,
                      const struct site *site, const struct map *remainders) {
  uint32_t stack = UINT32_MAX;
  ROW_EACH(live, site) {
    struct row *rest = map_find(remainders, hash_mix((uintptr_t)live), NULL, NULL);
    struct row row = rest != NULL ? *rest : row_in_view(copy, process, live);
    if (!row_is_empty(&row)) {
      if (stack == UINT32_MAX || call_has_generated_code(site->stack))
        stack = copy_stack(copy, site->stack, live->freed_time ? live->freed_time : process->clock);
      row.stack = stack;
      merge_row(&copy->merge, &row);
    }
    if (rest != NULL)
      timeline_release(rest->timeline);
  }
}

// Rows are scattered in memory, and a copy would wait for each in turn. This asks for those of many
// sites at once.
static void prefetch_rows(struct site *const *sites, size_t count) {
  enum { CACHE_LINE = 64 };
  const struct live_row *rows[SITES_PREFETCHED];
  for (size_t i = 0; i < count; i++)
    rows[i] = sites[i]->rows;
  while (count > 0) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
      if (rows[i] == NULL)
        continue;
      for (size_t offset = 0; offset < sizeof(struct live_row); offset += CACHE_LINE)
        __builtin_prefetch((const char *)rows[i] + offset);
      rows[kept++] = rows[i]->next;
    }
    count = kept;
  }
}

// Returns how many sites it took.
static size_t copy_sites(struct heap_copy *copy, struct process *process, size_t most) {
  struct map remainders = {0};
  size_t first = copy->next_site, count = process->rows.sites.count - first;
  if (first == 0)
    copy->process = copy_process(copy, process);
  // Samples and their rows must agree, so such a process is copied in one slice.
  if (first == 0 && (copy->filter.older_than != 0 || process->generated_code != NULL))
    copy_samples(copy, process, &remainders);
  else
    count = min_u64(count, most);
  for (size_t i = 0; i < count; i++) {
    struct site *const *sites = process->rows.sites.items + first + i;
    if (i % SITES_PREFETCHED == 0)
      prefetch_rows(sites, min_u64(count - i, SITES_PREFETCHED));
    copy_site(copy, process, *sites, &remainders);
  }
  copy->next_site += count;
  map_free_items(&remainders);
  set_duration(&copy->recording->processes.items[copy->process], process);
  return count;
}

struct heap_copy *heap_copy_begin(struct heap *heap, const struct heap_filter *filter) {
  struct heap_copy *copy = NEW(struct heap_copy);
  copy->heap = heap;
  copy->filter = *filter;
  copy->recording = recording_new();
  copy->merge = merge_begin(copy->recording, filter->detail);
  heap->pins++;
  return copy;
}

static void finish(struct heap_copy *copy) {
  const struct heap_filter *filter = &copy->filter;
  struct heap *heap = copy->heap;
  const struct peak_counter *total = filter->only != NULL ? &filter->only->held : &heap->live;
  struct recording *recording = copy->recording;
  uint64_t now = clock_now(), peak_time = total->peaks > 0 ? min_u64(total->peak_time, now) : now;
  recording->wall_time = clock_wall();
  recording->duration = now - heap->start_time;
  recording->peak_time = peak_time - min_u64(heap->start_time, peak_time);
  recording->highest_rss = filter->only == NULL && !filter->restricted ? heap->highest_rss : 0;
  copy->peaks = heap->live.peaks;
  if (filter->only == NULL && !filter->restricted && filter->retiring_at == 0)
    copy_gaps_of_all(copy);
  merge_end(&copy->merge);
  map_clear(&copy->known_stacks);
  heap->pins--;
}

bool heap_copy_continue(struct heap_copy *copy, size_t most_sites) {
  for (; copy->next_process < copy->heap->processes.count; copy->next_process++) {
    struct process *process = copy->heap->processes.items[copy->next_process];
    if (!heap_filter_takes(&copy->filter, process)) {
      copy->hides_others |= copy->filter.restricted && copy->filter.only == NULL;
      continue;
    }
    if (most_sites == 0)
      return false;
    most_sites -= min_u64(copy_sites(copy, process, most_sites), most_sites);
    if (copy->next_site < process->rows.sites.count)
      return false;
    copy->next_site = 0;
  }
  finish(copy);
  return true;
}

void heap_copy_free(struct heap_copy *copy) {
  ARRAY_EACH(stack, copy->stacks)
    call_release(&copy->heap->tree, stack->call);
  free(copy->stacks.items);
  recording_free(copy->recording);
  free(copy);
}
