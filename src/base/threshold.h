// Decides when a level that rises to a threshold is worth a snapshot.
#ifndef BASE_THRESHOLD_H
#define BASE_THRESHOLD_H

#include "src/common/basics.h"

// All zeros has never been crossed.
struct threshold {
  bool is_above;
  uint64_t calm, calm_until;
};

// True when `level` has risen to `height`. To count again it must first fall below 90% of that, and
// a level that keeps swinging waits twice as long each time.
bool threshold_is_crossed(struct threshold *threshold, uint64_t height, uint64_t level,
                          uint64_t now);

// A level below this is as good as none, so it need not be known exactly.
static inline uint64_t threshold_floor(uint64_t height) {
  return height - height / 10;
}

#endif
