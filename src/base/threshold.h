// Decides when a level that rises to a threshold is worth a snapshot.
#ifndef BASE_THRESHOLD_H
#define BASE_THRESHOLD_H

#include "src/common/basics.h"

// All zeros is a threshold that has never been crossed.
struct threshold {
  bool is_above;
  uint64_t cooldown, cooldown_until;
};

// True when `level` has risen to `height`. To count again it must first fall below 90% of that, and
// the cooldown between crossings doubles while the level keeps oscillating.
bool threshold_is_crossed(struct threshold *threshold, uint64_t height, uint64_t level,
                          uint64_t now);

// All levels below this have the same effect, so callers need not measure them exactly.
static inline uint64_t threshold_floor(uint64_t height) {
  return height - height / 10;
}

#endif
