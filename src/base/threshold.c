#include "src/base/threshold.h"

#define LONGEST_CALM (300 * SECOND)

bool threshold_is_crossed(struct threshold *threshold, uint64_t height, uint64_t level,
                          uint64_t now) {
  if (level < threshold_floor(height))
    threshold->is_above = false;
  if (level < height || threshold->is_above || now < threshold->calm_until)
    return false;
  bool starts_afresh = threshold->calm == 0 || now > threshold->calm_until + LONGEST_CALM;
  uint64_t calm = starts_afresh ? SECOND : min_u64(2 * threshold->calm, LONGEST_CALM);
  *threshold = (struct threshold){true, calm, now + calm};
  return true;
}
