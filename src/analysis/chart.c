#include "src/analysis/chart.h"

struct axis chart_axis(const struct analysis *analysis) {
  int64_t start = INT64_MAX, end = 0;
  uint64_t tick = 0;
  ARRAY_EACH(process, analysis->recording->processes) {
    if (process->pid == 0 || !analysis_has_pid(analysis, process->pid))
      continue;
    start = process->start < start ? process->start : start;
    end = process_end(process) > end ? process_end(process) : end;
    tick = max_u64(tick, process->tick);
  }
  return axis_of(start < end ? start : end, end, tick);
}

// The first point without the process. What ends in the last tick stays in view, or every chart
// would finish at zero.
static int point_after_end(const struct axis *axis, const struct recorded_process *process) {
  bool lasts = process_is_running(process) || (process->ending.how != ENDING_REPLACED &&
                                               process_end(process) >= axis->end - axis->tick / 2);
  return lasts ? axis->last + 1 : axis_point_after(axis, process_end(process));
}

// A time that was rounded down to one of its process's longest ticks stands for that tick's middle.
// This matters where processes began at different times, so that their ticks do not line up.
static int point_after(const struct axis *axis, const struct recorded_process *process,
                       uint64_t time) {
  if (time == STILL_LIVE)
    return NEVER;
  int64_t start = (int64_t)(process->start + time);
  int64_t middle = start + (int64_t)(time % process->tick == 0 ? process->tick / 2 : 0);
  return axis_point_after(axis, start <= axis->end && middle > axis->end ? axis->end : middle);
}

void chart_add_row(const struct recording *recording, const struct axis *axis,
                   const struct row *row, double *bytes) {
  const struct recorded_process *process = row_process(recording, row);
  int end = (int)fmin(point_after_end(axis, process), axis->last + 1);
  // At the very end, a parent that has just ended is still in view with what it passed on.
  if (row->inherited && !process_is_running(process))
    end = (int)fmin(end, axis->last);
  int64_t steps[MAX_POINTS + 1] = {0}, live = 0;
  COHORT_EACH(cohort, row->timeline) {
    int born = point_after(axis, process, cohort->born);
    int died = point_after(axis, process, cohort->died);
    if (born < died && born < end) {
      steps[born] += cohort->bytes;
      steps[died < end ? died : end] -= cohort->bytes;
    }
  }
  for (int point = 0; point < end; point++)
    bytes[point] += (double)(live += steps[point]);
}

void chart_add_site(const struct recording *recording, const struct axis *axis,
                    const struct call_site *site, double *bytes) {
  ARRAY_EACH(row, site->rows)
    chart_add_row(recording, axis, *row, bytes);
}

void chart_add_finding(const struct recording *recording, const struct axis *axis,
                       const struct finding *finding, double *bytes) {
  ARRAY_EACH(grown, finding->rows)
    chart_add_row(recording, axis, grown->row, bytes);
  if (finding->kind != FINDING_ALLOCATOR)
    return;
  struct rss_chart chart = {0};
  ARRAY_EACH(process, recording->processes)
    if (finding->process_count > 1 ? process->name == finding->process->name
                                   : process == finding->process)
      chart_add_rss(process, axis, &chart);
  for (int point = 0; point <= axis->last; point++)
    bytes[point] += chart.parts[RSS_ALLOCATOR][point];
}

static void add_reading(const struct rss_reading *reading, int point, struct rss_chart *chart) {
  if (reading->anonymous == RSS_UNKNOWN) {
    chart->total[point] += (double)reading->total;
    return;
  }
  int64_t parts[RSS_PART_COUNT];
  rss_own_parts(reading, parts);
  for (int part = 0; part < RSS_PART_COUNT; part++) {
    chart->parts[part][point] += (double)parts[part];
    chart->total[point] += (double)parts[part];
  }
}

void chart_add_rss(const struct recorded_process *process, const struct axis *axis,
                   struct rss_chart *chart) {
  if (process->readings.count == 0)
    return;
  const struct rss_reading *reading = process->readings.items;
  const struct rss_reading *last = reading + process->readings.count - 1;
  int end = (int)fmin(point_after_end(axis, process), axis->last + 1);
  for (int point = axis_point_after(axis, (int64_t)(process->start + reading->time)); point < end;
       point++) {
    while (reading < last &&
           axis_point_after(axis, (int64_t)(process->start + reading[1].time)) <= point)
      reading++;
    add_reading(reading, point, chart);
  }
}

struct block_ages chart_ages(const struct recording *recording, const struct axis *axis,
                             const struct call_site *site) {
  struct block_ages ages = {0};
  ARRAY_EACH(each, site->rows) {
    const struct row *row = *each;
    const struct recorded_process *process = row_process(recording, row);
    for (size_t class = 0; row->timeline != NULL && class < LIFETIME_CLASSES; class ++)
      ages.freed[class] += row->timeline->lifetimes[class];
    // A heap that exec replaced was never freed, but is not live either.
    if (row->amounts[AT_EXIT].bytes == 0)
      continue;
    COHORT_EACH(cohort, row->timeline) {
      double age = (double)process->duration - (double)cohort->born - (double)process->tick / 2;
      double part = AGE_PARTS * age / fmax((double)axis->end - (double)axis->start, 1);
      if (cohort->died == STILL_LIVE)
        ages.live[(int)fmin(fmax(part, 0), AGE_PARTS - 1)] += cohort->bytes;
    }
  }
  return ages;
}
