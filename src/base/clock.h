// The two clocks, in nanoseconds.
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <time.h>

#include "src/common/basics.h"

static inline uint64_t clock_read(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

// The clock that hosts stamp their events with.
static inline uint64_t clock_now(void) {
  return clock_read(CLOCK_MONOTONIC);
}

static inline uint64_t clock_wall(void) {
  return clock_read(CLOCK_REALTIME);
}

// A periodic timer: returns whether `*due` has passed, and if so advances it to the next period
// after `now`. Missed periods are skipped.
static inline bool clock_take_turn(uint64_t *due, uint64_t period, uint64_t now) {
  if (now < *due)
    return false;
  *due = now + period - (now - *due) % period;
  return true;
}

#endif
