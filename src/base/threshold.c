#include "src/base/threshold.h"

#define LONGEST_COOLDOWN (300 * SECOND)

bool threshold_is_crossed(struct threshold *threshold, uint64_t height, uint64_t level,
                          uint64_t now) {
  if (level < threshold_floor(height))
    threshold->is_above = false;
  if (level < height || threshold->is_above || now < threshold->cooldown_until)
    return false;
  bool starts_afresh =
      threshold->cooldown == 0 || now > threshold->cooldown_until + LONGEST_COOLDOWN;
  uint64_t cooldown = starts_afresh ? SECOND : min_u64(2 * threshold->cooldown, LONGEST_COOLDOWN);
  *threshold = (struct threshold){true, cooldown, now + cooldown};
  return true;
}
