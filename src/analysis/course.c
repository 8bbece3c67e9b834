#include "src/analysis/course.h"

#include <math.h>

int course_ticks(const struct course *course) {
  return (int)tick_at(course->duration, course->level) + 1;
}

double course_seconds(const struct course *course, int tick) {
  return (double)min_u64((FINEST_TICK << course->level) * (tick + 1), course->duration) / SECOND;
}

static int tick_of_time(const struct course *course, int64_t time) {
  if (time > (int64_t)course->duration)
    return STILL_LIVE;
  return time < 0 ? 0 : (int)tick_at(time, course->level);
}

void course_add(struct course *course, const struct history *history, int64_t offset, int64_t until,
                double variance_per_byte) {
  if (history == NULL)
    return;
  int64_t length = (int64_t)(FINEST_TICK << history->level), end = (int64_t)course->duration;
  for (size_t i = 0; i < history->count; i++) {
    const struct cohort *in = &history->cohorts[i];
    // A tick stands for its middle, but the last one is cut short by the end of its process.
    int64_t born = offset + in->born * length, died = offset + in->died * length;
    born = born <= end && born + length / 2 > end ? end : born + length / 2;
    died = died <= end && died + length / 2 > end ? end : died + length / 2;
    struct course_cohort out = {
        .bytes = (double)in->bytes,
        .variance = (double)in->bytes * variance_per_byte,
        .born = tick_of_time(course, born),
        .died = tick_of_time(course, in->died == STILL_LIVE || died > until ? until : died)};
    if (out.born < out.died)
      ARRAY_ADD(course->cohorts, out);
  }
}

void curve_init(struct curve *curve, const struct course *course, int age, int last) {
  *curve = (struct curve){.course = course, .age = age, .last = last};
  ARRAY_EACH(cohort, course->cohorts) {
    int from = cohort->born + age;
    if (from > last || from >= cohort->died)
      continue;
    curve->bytes[from] += cohort->bytes;
    if (cohort->died <= last)
      curve->bytes[cohort->died] -= cohort->bytes;
  }
  for (int tick = 1; tick <= last; tick++)
    curve->bytes[tick] += curve->bytes[tick - 1];
}

struct change curve_change(const struct curve *curve, int from, int to) {
  struct change change = {0};
  ARRAY_EACH(cohort, curve->course->cohorts) {
    int counted = cohort->born + curve->age;
    bool before = counted <= from && from < cohort->died,
         after = counted <= to && to < cohort->died;
    if (before == after)
      continue;
    change.variance += cohort->variance;
    change.gained += after ? cohort->bytes : 0;
    change.lost += before ? cohort->bytes : 0;
    change.lost_variance += before ? cohort->variance : 0;
  }
  change.bytes = change.gained - change.lost;
  return change;
}

double curve_drawdown(const struct curve *curve, int from) {
  double highest = 0, fall = 0;
  for (int tick = from; tick <= curve->last; tick++) {
    highest = fmax(highest, curve->bytes[tick]);
    fall = fmax(fall, highest - curve->bytes[tick]);
  }
  return fall;
}
