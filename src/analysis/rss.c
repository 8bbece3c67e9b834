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

struct rss_split rss_split_of(const struct analysis *analysis,
                              const struct recorded_process *process) {
  const struct rss *last = &process->rss;
  struct rss_split split = {.time = process->start, .total = rss_total(last)};
  if (process->readings.count > 0) {
    const struct rss_reading *reading = &process->readings.items[process->readings.count - 1];
    split.time = (int64_t)(process->start + reading->time);
    split.live = reading->heap == RSS_UNKNOWN ? 0 : reading->heap;
  }
  double variance =
      (double)split.live * variance_per_live_byte(analysis->recording, process, split.live);
  split.live_error = estimate_error((struct estimate){split.live, variance});

  int64_t stacks = (int64_t)min_u64(
      process->readings.count == 0
          ? 0
          : process->readings.items[process->readings.count - 1].parts[PART_STACKS],
      last->anonymous);
  int64_t heap = (int64_t)min_u64(split.live, last->anonymous - stacks);
  split.parts[RSS_HEAP] = heap;
  split.parts[RSS_OTHER_ANONYMOUS] = last->anonymous - stacks - heap;
  split.parts[RSS_STACKS] = stacks;
  split.parts[RSS_FILES] = last->files;
  split.parts[RSS_SHARED] = last->shared;
  split.not_resident = split.live - heap > split.live_error ? split.live - heap : 0;
  return split;
}

// Those that were there at the end come before those that had gone.
static bool comes_before(const struct analysis *analysis, const struct recorded_process *a,
                         const struct recorded_process *b) {
  int64_t end = analysis->main != NULL ? process_end(analysis->main) : 0;
  bool a_lasts = process_is_running(a) || process_end(a) >= end;
  bool b_lasts = process_is_running(b) || process_end(b) >= end;
  return a_lasts != b_lasts ? a_lasts : rss_total(&a->rss) > rss_total(&b->rss);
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

// An allocator's smallest chunk, and our own ledger, can be many times the size of a small block.
bool rss_is_mostly_unseen(const struct recorded_process *process) {
  enum { PER_BLOCK = 32, PER_SAMPLE = 256, ALLOWED = 64 << 20 };
  double peak = (double)process->peak_bytes, blocks = (double)process->most_objects;
  double interval = fmax((double)process->interval, 1);
  double explained =
      2 * (peak + 8 * interval) + PER_BLOCK * blocks + PER_SAMPLE * fmin(blocks, peak / interval);
  return (double)process->most_anonymous > explained + ALLOWED;
}

static double value_of(const struct rss_reading *reading, enum reading_part part) {
  if (part == READING_HEAP || reading->anonymous == RSS_UNKNOWN)
    return part == READING_HEAP ? (double)reading->heap : RSS_UNKNOWN;
  return (double)reading->anonymous + (double)reading->swapped;
}

// Memory is taken little by little and given back at once, so only a rise is spread between
// readings.
bool rss_add_readings(const struct recorded_process *process, enum reading_part part,
                      const struct axis *axis, double *bytes) {
  const struct rss_reading *reading = process->readings.items;
  if (process->readings.count == 0 || value_of(reading, part) == RSS_UNKNOWN)
    return false;
  const struct rss_reading *last = reading + process->readings.count - 1;
  for (int point = 0; point <= axis->last; point++) {
    double time = axis_seconds(axis, point) * SECOND - (double)process->start;
    while (reading < last && (double)reading[1].time <= time)
      reading++;
    bytes[point] += value_of(reading, part);
    if (reading < last && time > (double)reading->time)
      bytes[point] += fmax(value_of(reading + 1, part) - value_of(reading, part), 0) *
                      (time - (double)reading->time) / (double)(reading[1].time - reading->time);
  }
  return true;
}
