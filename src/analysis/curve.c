#include "src/analysis/curve.h"

#include <math.h>

struct axis axis_of(int64_t start, int64_t end, uint64_t tick) {
  uint64_t length = end > start ? (uint64_t)end - (uint64_t)start : 0;
  for (tick = max_u64(tick, FINEST_TICK); length / tick >= LONGEST_TICKS;)
    tick *= 2;
  return (struct axis){start, start + (int64_t)length, (int64_t)tick, (int)(length / tick) + 1};
}

double axis_seconds(const struct axis *axis, int point) {
  return fmin((double)axis->start + (double)axis->tick * point, (double)axis->end) / SECOND;
}

int axis_point_after(const struct axis *axis, int64_t time) {
  if (time > axis->end)
    return NEVER;
  return time < axis->start ? 0 : (int)((time - axis->start) / axis->tick) + 1;
}

struct batch batch_of(const struct axis *axis, int64_t start, const struct cohort *cohort) {
  bool lives = cohort->died == STILL_LIVE;
  return (struct batch){.bytes = (float)cohort->bytes,
                        .born = axis_point_after(axis, (int64_t)(start + cohort->born)),
                        .died = lives ? NEVER
                                      : axis_point_after(axis, (int64_t)(start + cohort->died))};
}

void curve_init(struct curve *curve, const batch_list *batches) {
  *curve = (struct curve){.batches = batches};
  ARRAY_EACH(batch, *batches) {
    if (batch->born >= batch->died)
      continue;
    curve->bytes[batch->born] += batch->bytes;
    if (batch->died != NEVER)
      curve->bytes[batch->died] -= batch->bytes;
  }
  for (int point = 1; point < MAX_POINTS; point++)
    curve->bytes[point] += curve->bytes[point - 1];
  // realloc ends one block before it begins the next, and a point may fall between the two.
  for (double *at = curve->bytes + 1; at < curve->bytes + MAX_POINTS - 1; at++)
    if (at[0] < at[-1] / 2 && at[-1] < at[1] && at[1] < 1.5 * at[-1])
      at[0] = at[-1];
}

struct change batches_change(const batch_list *batches, int from, int to) {
  struct change change = {0};
  ARRAY_EACH(batch, *batches)
    change_add(&change, *batch, from, to);
  return change;
}

struct change curve_change(const struct curve *curve, int from, int to) {
  if (curve->batches != NULL)
    return batches_change(curve->batches, from, to);
  double bytes = curve->bytes[to] - curve->bytes[from];
  return (struct change){bytes, curve->variance[from] + curve->variance[to], fmax(bytes, 0),
                         fmax(-bytes, 0), 0};
}

double curve_turnover(const struct curve *curve, int from, int to) {
  double steps[MAX_POINTS] = {0}, variance = 0, highest = 0;
  for (size_t i = 0; curve->batches != NULL && i < curve->batches->count; i++) {
    const struct batch *batch = &curve->batches->items[i];
    if (batch->born < batch->died && batch->died <= to) {
      steps[batch->born] += batch->variance;
      steps[batch->died] -= batch->variance;
    }
  }
  for (int point = 0; point < to; point++) {
    variance += steps[point];
    highest = point >= from ? fmax(highest, variance) : 0;
  }
  return highest;
}

double curve_largest_fall(const struct curve *curve, int from, int to, int sign) {
  double highest = sign * curve->bytes[from], fall = 0;
  for (int point = from; point <= to; point++) {
    double bytes = sign * curve->bytes[point];
    highest = bytes > highest ? bytes : highest;
    fall = highest - bytes > fall ? highest - bytes : fall;
  }
  return fall;
}
