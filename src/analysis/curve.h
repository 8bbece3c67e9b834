// Live bytes at evenly spaced points in time, and the sampling variance of any change between two.
#ifndef ANALYSIS_CURVE_H
#define ANALYSIS_CURVE_H

#include "src/model/recording.h"

enum { MAX_POINTS = LONGEST_TICKS + 2, NEVER = UINT8_MAX };

// Point 0 is at `start`, on the recording's clock, and point `last` at `end`.
struct axis {
  int64_t start, end, tick;
  int last;
};

// Its ticks are `tick` long, doubled until they fit.
struct axis axis_of(int64_t start, int64_t end, uint64_t tick);
double axis_seconds(const struct axis *axis, int point);

// The first point after `time`, or NEVER.
int axis_point_after(const struct axis *axis, int64_t time);

// A cohort on an axis. It is live at the points from `born` to just before `died`.
struct batch {
  float bytes, variance;
  uint8_t born, died;
};

typedef ARRAY(struct batch) batch_list;

static inline double samples_in(const struct batch *batch) {
  return (double)batch->bytes * batch->bytes / batch->variance;
}

// What `cohort`, of a process that began at `start`, is on the axis.
struct batch batch_of(const struct axis *axis, int64_t start, const struct cohort *cohort);

// Either made from batches, or else filled in with readings, each with its own `variance`.
struct curve {
  const batch_list *batches;
  double bytes[MAX_POINTS], variance[MAX_POINTS];
};

void curve_init(struct curve *curve, const batch_list *batches);

// Blocks that are live at both points cancel exactly, and add no variance.
struct change {
  double bytes, variance;
  double gained, lost, lost_variance;
};

struct change curve_change(const struct curve *curve, int from, int to);

static inline void change_add(struct change *change, struct batch batch, int from, int to) {
  bool before = batch.born <= from && from < batch.died,
       after = batch.born <= to && to < batch.died;
  if (before == after)
    return;
  change->bytes += after ? batch.bytes : -batch.bytes;
  change->variance += batch.variance;
  change->gained += after ? batch.bytes : 0;
  change->lost += before ? batch.bytes : 0;
  change->lost_variance += before ? batch.variance : 0;
}

// `from` is -1 for all that is live at `to`.
struct change batches_change(const batch_list *batches, int from, int to);

// The highest variance, at any point of the stretch, of the blocks that died by its end.
double curve_turnover(const struct curve *curve, int from, int to);

// The largest fall between two points of the stretch; with `sign` -1, the largest rise.
double curve_largest_fall(const struct curve *curve, int from, int to, int sign);

#endif
