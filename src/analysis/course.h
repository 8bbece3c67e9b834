// A call site's cohorts on one time axis, and the curves of live bytes that follow from them.
#ifndef ANALYSIS_COURSE_H
#define ANALYSIS_COURSE_H

#include "src/base/memory.h"
#include "src/model/history.h"

struct course_cohort {
  double bytes, variance;
  int born, died; // ticks; `died` is STILL_LIVE or later than `born`
};

// All zeros but for the axis is empty; free `cohorts.items` when done.
struct course {
  uint8_t level;
  uint64_t duration; // at most HISTORY_TICKS ticks of that level
  bool ended;        // the process did, so a final fall may be its clean-up
  ARRAY(struct course_cohort) cohorts;
};

// Adds a history whose time 0 is `offset` nanoseconds into the course. What it still holds dies
// at `until`, unless that is past the course's end.
void course_add(struct course *course, const struct history *history, int64_t offset, int64_t until,
                double variance_per_byte);

int course_ticks(const struct course *course);

// When a tick ends.
double course_seconds(const struct course *course, int tick);

// The live bytes that are at least `age` ticks old, at the end of each tick up to `last`.
struct curve {
  const struct course *course;
  int age, last;
  double bytes[HISTORY_TICKS];
};

void curve_init(struct curve *curve, const struct course *course, int age, int last);

// From the end of one tick to the end of another; tick -1 is before everything. Blocks that are
// live at both cancel exactly, and add no variance.
struct change {
  double bytes, variance;
  double gained, lost, lost_variance;
};

struct change curve_change(const struct curve *curve, int from, int to);

// The largest fall between two ticks from `from` on.
double curve_drawdown(const struct curve *curve, int from);

#endif
