// Decides when a level that rises to a mark is worth a snapshot.
#ifndef OUTPUTS_FLIGHT_MARK_H
#define OUTPUTS_FLIGHT_MARK_H

#include "src/common/basics.h"

// All zeros has never been crossed.
struct mark {
  bool is_above;
  uint64_t calm, calm_until;
};

// True when `level` has risen to `height`. To count again it must first fall below 90% of that, and
// a level that keeps swinging waits twice as long each time.
bool mark_is_crossed(struct mark *mark, uint64_t height, uint64_t level, uint64_t now);

// A level below this is as good as none, so it need not be known exactly.
static inline uint64_t mark_floor(uint64_t height) {
  return height - height / 10;
}

#endif
