// The time over which some processes are judged, and what they did in it.
#ifndef ANALYSIS_PERIOD_H
#define ANALYSIS_PERIOD_H

#include "src/analysis/curve.h"

// All times are points of the axis.
struct period {
  struct axis axis;
  int settled;  // the end of start-up
  int observed; // before this, only the blocks that survived until then are known
  int busy;     // from here to `last` they were idle
  int last;     // from here on they were cleaning up to exit
  // Where they went idle, if in the first quarter, so that all their work may be start-up; or 0.
  int early_rest;
  bool ended;
  // The load so far, as measured by the bytes freed, and scaled to reach `last` there. Where
  // freeing is too uneven to measure it, this is the time.
  double work[MAX_POINTS];
};

// Running sums from the readings, or zeros. They show work that no timeline does: that with blocks
// which die in the tick of their birth, and that which allocates nothing.
struct effort {
  double freed[MAX_POINTS], cpu_time[MAX_POINTS];
};

// `all` has every batch of the processes.
void period_init(struct period *period, struct axis axis, int64_t observed_from, bool ended,
                 const batch_list *all, const struct effort *effort);

// The mean rise from one point to the next.
static inline double pace(const double *values, int from, int to) {
  return to > from ? (values[to] - values[from]) / (to - from) : 0;
}

#endif
