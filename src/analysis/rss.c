#include "src/analysis/rss.h"

// That of the blocks which the process held at the end, or else the worst case.
static double variance_per_live_byte(const struct recording *recording,
                                     const struct recorded_process *process, int64_t live) {
  struct estimate held = {0};
  ARRAY_EACH(row, recording->rows)
    if (row_process(recording, row) == process && row_is_heap(row))
      estimate_add(&held, estimate_of(recording, row, row->amounts[LIVE].bytes));
  return held.bytes > live / 2 ? estimate_sample_bytes(held)
                               : variance_per_byte(0, (double)process->interval);
}

static void rss_parts_of(const struct rss_reading *reading, int64_t parts[RSS_PART_COUNT]) {
  // What was read goes before what is estimated, which has to fit into the rest.
  static const struct {
    enum rss_part part;
    enum anonymous_part source;
  } order[] = {{RSS_STACKS, PART_STACKS},
               {RSS_STATIC_DATA, PART_STATIC_DATA},
               {RSS_MAPPINGS, PART_MAPPINGS},
               {RSS_HEAP, PART_BLOCKS},
               {RSS_OVERHEAD, PART_OVERHEAD}};
  int64_t left = reading->anonymous;
  for (size_t i = 0; i < COUNT_OF(order); i++)
    left -= parts[order[i].part] = (int64_t)min_u64(reading->parts[order[i].source], left);
  parts[RSS_ALLOCATOR] = left;
  parts[RSS_SHARED] = reading->shared;
  parts[RSS_FILES] = reading->total - reading->anonymous - reading->shared;
}

void rss_own_parts(const struct rss_reading *reading, int64_t parts[RSS_PART_COUNT]) {
  rss_parts_of(reading, parts);
  double own = fmax(1 - (double)reading->forked / fmax((double)reading->anonymous, 1), 0);
  for (int part = 0; part <= RSS_ALLOCATOR; part++)
    parts[part] = llround((double)parts[part] * own);
}

struct rss_split rss_split_of(const struct analysis *analysis,
                              const struct recorded_process *process) {
  struct rss_reading reading = {0};
  if (process->readings.count > 0)
    reading = process->readings.items[process->readings.count - 1];
  struct rss_split split = {.time = (int64_t)(process->start + reading.time),
                            .total = rss_total(&process->rss),
                            .live = reading.heap == RSS_UNKNOWN ? 0 : reading.heap,
                            .forked = reading.forked,
                            .lacks_earlier = process_was_attached(analysis->recording, process),
                            .is_split = reading.is_split && process->has_mappings};
  double variance =
      (double)split.live * variance_per_live_byte(analysis->recording, process, split.live);
  split.live_error = estimate_error((struct estimate){split.live, variance});
  // Format 1 has these for its last reading only.
  reading.total = split.total;
  reading.anonymous = process->rss.anonymous;
  reading.shared = process->rss.shared;
  rss_parts_of(&reading, split.parts);
  int64_t absent = split.live - split.parts[RSS_HEAP];
  split.not_resident = absent > split.live_error + split.live / 100 ? absent : 0;
  return split;
}

static int rank_of(const struct analysis *analysis, const struct recorded_process *process) {
  ARRAY_EACH(finding, analysis->findings.list)
    if (finding->process == process)
      return 2;
  int64_t end = analysis->main != NULL ? process_end(analysis->main) : 0;
  return process_is_running(process) || process_end(process) >= end;
}

static bool comes_before(const struct analysis *analysis, const struct recorded_process *a,
                         const struct recorded_process *b) {
  int ours = rank_of(analysis, a), theirs = rank_of(analysis, b);
  return ours != theirs ? ours > theirs : rss_total(&a->rss) > rss_total(&b->rss);
}

size_t rss_largest_processes(const struct analysis *analysis,
                             const struct recorded_process **largest, size_t most) {
  size_t count = 0;
  ARRAY_EACH(process, analysis->recording->processes) {
    if (!analysis_has_pid(analysis, process->pid) || rss_total(&process->rss) == 0)
      continue;
    size_t place = count;
    for (; place > 0 && comes_before(analysis, process, largest[place - 1]); place--)
      if (place < most)
        largest[place] = largest[place - 1];
    if (place < most)
      largest[place] = process;
    count += count < most;
  }
  return count;
}

int64_t rss_highest(const struct analysis *analysis, const struct recorded_process **process) {
  int64_t read = 0;
  *process = NULL;
  ARRAY_EACH(each, analysis->recording->processes) {
    if (analysis_has_pid(analysis, each->pid) && each->rss.highest > read) {
      read = each->rss.highest;
      *process = each;
    }
  }
  // The kernel's figure covers what came after the last reading, but does not name the process.
  int64_t waited_for = analysis->options.pid == 0 ? analysis->recording->highest_rss : 0;
  *process = waited_for > read + read / 10 ? NULL : *process;
  return waited_for > read ? waited_for : read;
}

// An allocator's smallest chunk, and our own ledger, can be many times the size of a small block.
bool rss_is_mostly_unseen(const struct recorded_process *process, uint64_t limit) {
  enum { PER_BLOCK = 32, PER_SAMPLE = 256, ALLOWED = 64 << 20, ALLOWED_PAST_LIMIT = 16 << 20 };
  double peak = (double)process->peak_bytes, blocks = (double)process->most_objects;
  double interval = fmax((double)process->interval, 1);
  double explained =
      2 * (peak + 8 * interval) + PER_BLOCK * blocks + PER_SAMPLE * fmin(blocks, peak / interval);
  int64_t most = process->most_anonymous;
  ARRAY_EACH(reading, process->readings)
    most =
        reading->anonymous + reading->shared > most ? reading->anonymous + reading->shared : most;
  return (double)most > explained + ((uint64_t)most > limit ? ALLOWED_PAST_LIMIT : ALLOWED);
}

static double value_of(const struct rss_reading *reading, enum reading_part part) {
  if (part == READING_HEAP)
    return (double)reading->heap;
  if (part == READING_CPU_TIME)
    return (double)reading->cpu_time;
  if (part == READING_FREED)
    return (double)reading->freed;
  double value = (double)reading->anonymous + (double)reading->swapped;
  value += part == READING_WITH_SHARED ? (double)reading->shared : 0;
  for (int i = 0; part == READING_REMAINDER && i < ANONYMOUS_PART_COUNT; i++)
    value -= (double)reading->parts[i];
  return value;
}

// Memory is taken little by little and given back at once, so only a rise is spread between
// readings.
bool rss_add_readings(const struct recorded_process *process, enum reading_part part,
                      const struct axis *axis, double *bytes) {
  // A reading without pages would show all mappings as a jump in the remainder.
  bool wants_split = false;
  ARRAY_EACH(reading, process->readings)
    wants_split |= part == READING_REMAINDER && reading->is_split;
  ARRAY(const struct rss_reading *) usable = {0};
  ARRAY_EACH(reading, process->readings)
    if ((part == READING_HEAP ? reading->heap : reading->anonymous) != RSS_UNKNOWN &&
        (reading->is_split || !wants_split))
      ARRAY_ADD(usable, reading);
  for (size_t point = 0, at = 0; usable.count > 0 && point <= (size_t)axis->last; point++) {
    double time = axis_seconds(axis, (int)point) * SECOND - (double)process->start;
    while (at + 1 < usable.count && (double)usable.items[at + 1]->time <= time)
      at++;
    const struct rss_reading *before = usable.items[at];
    const struct rss_reading *after = usable.items[min_u64(at + 1, usable.count - 1)];
    bytes[point] += value_of(before, part);
    if (after != before && time > (double)before->time)
      bytes[point] += fmax(value_of(after, part) - value_of(before, part), 0) *
                      (time - (double)before->time) / (double)(after->time - before->time);
  }
  free(usable.items);
  return usable.count > 0;
}
