// When the sampled blocks of one stack in one process were allocated and freed.
//
// Time runs from when the process was first seen, in at most HISTORY_TICKS ticks, whose length
// doubles whenever they run out. Blocks that were born in one tick and died in another form a
// cohort. The cohorts give the live bytes at every tick, the ages of those bytes, and the exact
// sampling variance of any change, in a size that does not grow with the length of the run.
#ifndef MODEL_HISTORY_H
#define MODEL_HISTORY_H

#include "src/common/basics.h"

enum { HISTORY_TICKS = 128, STILL_LIVE = 255, LIFETIME_CLASSES = 12 };

#define FINEST_TICK (10 * MILLISECOND)

// Live at the end of each tick from `born` up to, but not including, `died`.
struct cohort {
  int64_t bytes;
  uint8_t born, died;
};

// One block of memory, which the owner frees. NULL is an empty history.
struct history {
  int64_t lifetimes[LIFETIME_CLASSES]; // freed bytes, by lifetime_class
  uint16_t count, capacity;
  uint8_t level;           // a tick is FINEST_TICK << level
  struct cohort cohorts[]; // ordered by `died`, then `born`
};

// The finest level at which `duration` fits.
uint8_t tick_level(uint64_t duration);

static inline uint32_t tick_at(uint64_t time, uint8_t level) {
  return (uint32_t)(time / FINEST_TICK >> level);
}

// Class 0 is under 10 µs, and each next one ten times as long. The last has no limit.
unsigned lifetime_class(uint64_t nanoseconds);

// These may move the history.
void history_add(struct history **history, uint64_t born, int64_t bytes);
// Ends what history_add began, with the same `born` and `bytes`.
void history_remove(struct history **history, uint64_t born, uint64_t died, int64_t bytes);
// Likewise, when `born` is not known.
void history_remove_oldest(struct history **history, uint64_t died, int64_t bytes);
// Like history_add, for a block that may have been removed just before `now` without having died.
void history_restore(struct history **history, uint64_t born, uint64_t now, int64_t bytes);
// Adds a cohort as it stands, at the history's level.
void history_add_cohort(struct history **history, struct cohort cohort);

// Does nothing unless `level` is coarser than the history's.
void history_coarsen(struct history *history, uint8_t level);

struct history *history_new(uint8_t level);
struct history *history_copy(const struct history *history);

#endif
