#include "src/analysis/timeline.h"

#include <string.h>

struct timeline timeline_of(const struct analysis *analysis) {
  uint64_t start = UINT64_MAX, end = 0;
  uint8_t level = 0;
  ARRAY_EACH(process, analysis->recording->processes) {
    if (!analysis_has_pid(analysis, process->pid))
      continue;
    start = min_u64(start, process->since);
    end = max_u64(end, process->since + process->duration);
    level = max_u64(level, process->level);
  }
  start = min_u64(start, end);
  struct course axis = {.level = max_u64(level, tick_level(end - start)), .duration = end - start};
  return (struct timeline){analysis, start, axis};
}

// What ends in the last tick stays in view, or every timeline would finish at zero.
static int64_t end_of(const struct timeline *timeline, const struct recorded_process *process) {
  uint64_t end = process->since + process->duration - timeline->start;
  bool lasts = end + (FINEST_TICK << timeline->axis.level) / 2 >= timeline->axis.duration;
  return lasts || process->ending == NULL ? INT64_MAX : (int64_t)end;
}

void timeline_site(const struct timeline *timeline, const struct call_site *site, double *bytes) {
  const struct recording *recording = timeline->analysis->recording;
  struct course course = timeline->axis;
  for (size_t i = 0; recording->histories.count > 0 && i < site->samples.count; i++) {
    const struct sample_history *entry = &recording->histories.items[site->samples.items[i]];
    if (entry->history == NULL)
      continue;
    const struct recorded_process *process = &recording->processes.items[entry->process];
    if (analysis_has_pid(timeline->analysis, process->pid))
      course_add(&course, entry->history, (int64_t)(process->since - timeline->start),
                 end_of(timeline, process), 0);
  }
  struct curve curve;
  curve_init(&curve, &course, 0, course_ticks(&course) - 1);
  memcpy(bytes, curve.bytes, sizeof curve.bytes);
  free(course.cohorts.items);
}

void timeline_rss(const struct timeline *timeline, double *bytes) {
  memset(bytes, 0, HISTORY_TICKS * sizeof *bytes);
  ARRAY_EACH(process, timeline->analysis->recording->processes) {
    const struct footprint *footprint = &process->footprint;
    if (!analysis_has_pid(timeline->analysis, process->pid) || footprint->rss.count == 0)
      continue;
    uint64_t since = process->since - timeline->start;
    for (int tick = 0; tick < course_ticks(&timeline->axis); tick++) {
      uint64_t time = (uint64_t)(course_seconds(&timeline->axis, tick) * SECOND);
      if (time <= since || (int64_t)time > end_of(timeline, process))
        continue;
      uint64_t index = (time - since - 1) / FINEST_TICK >> footprint->level;
      bytes[tick] += (double)footprint->rss.items[min_u64(index, footprint->rss.count - 1)];
    }
  }
}

struct block_ages timeline_ages(const struct timeline *timeline, const struct call_site *site) {
  const struct recording *recording = timeline->analysis->recording;
  struct block_ages ages = {0};
  for (size_t i = 0; recording->histories.count > 0 && i < site->samples.count; i++) {
    const struct sample_history *entry = &recording->histories.items[site->samples.items[i]];
    const struct history *history = entry->history;
    if (history == NULL)
      continue;
    for (size_t class = 0; class < LIFETIME_CLASSES; class ++)
      ages.freed[class] += history->lifetimes[class];
    // A heap that exec replaced was never freed, but is not live either.
    if (recording->live->samples.items[site->samples.items[i]].values[INUSE_SPACE] == 0)
      continue;
    double duration = (double)recording->processes.items[entry->process].duration;
    for (const struct cohort *in = history->cohorts; in < history->cohorts + history->count; in++) {
      double age = duration - (in->born + 0.5) * (double)(FINEST_TICK << history->level);
      double part = AGE_PARTS * age / fmax((double)timeline->axis.duration, 1);
      if (in->died == STILL_LIVE)
        ages.live[(int)fmin(fmax(part, 0), AGE_PARTS - 1)] += in->bytes;
    }
  }
  return ages;
}
