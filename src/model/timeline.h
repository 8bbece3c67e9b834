// When the sampled blocks of one row were allocated and freed.
//
// Times are nanoseconds since the process started, each rounded down to the start of its tick.
// Blocks that were born in one tick and died in another form a cohort. The cohorts give the live
// bytes at the edge of every tick, the ages of those bytes, and the exact sampling variance of any
// change, in a size that hardly grows with the length of the run.
//
// Ticks are FINEST_TICK times a power of two. Most of a run has LONGEST_TICKS / 2 to LONGEST_TICKS
// equal ones, and the last sixteenth or so has ever shorter ones. Ticks only merge as time passes,
// so every multiple of the longest tick is an edge in every timeline of the process.
#ifndef MODEL_TIMELINE_H
#define MODEL_TIMELINE_H

#include <stdatomic.h>

#include "src/common/basics.h"

enum { LONGEST_TICKS = 128, LIFETIME_CLASSES = 12 };

#define FINEST_TICK (10 * MILLISECOND)
#define STILL_LIVE UINT64_MAX

// Live at each edge `time` with born < time <= died.
struct cohort {
  uint64_t born, died;
  int64_t bytes;
};

// NULL is an empty timeline. Several rows, on any threads, may share one: it is copied on a change.
struct timeline {
  _Atomic uint32_t references;
  uint32_t count, capacity;
  uint8_t extra_levels;                // doublings of the ticks, to save memory
  uint64_t rounded_at;                 // its times are rounded to the ticks as they were then
  int64_t lifetimes[LIFETIME_CLASSES]; // freed bytes, by lifetime_class
  struct cohort cohorts[];             // ordered by `died`, then `born`
};

// The longest tick of a run that has lasted `duration`.
uint64_t longest_tick(uint64_t duration, unsigned extra_levels);

// The start of the tick that holds `time`, as seen at `now`.
uint64_t tick_start(uint64_t time, uint64_t now, unsigned extra_levels);

// Class 0 is under 10 µs, and each next one ten times as long. The last has no limit.
unsigned lifetime_class(uint64_t nanoseconds);

// These may move the timeline.
void timeline_add(struct timeline **timeline, uint64_t born, int64_t bytes);
// Records the free of a block that timeline_add was given with the same `born` and `bytes`.
void timeline_remove(struct timeline **timeline, uint64_t born, uint64_t died, int64_t bytes);
// Likewise, when `born` is not known: takes the oldest live bytes, or the youngest.
void timeline_remove_oldest(struct timeline **timeline, uint64_t died, int64_t bytes);
void timeline_remove_youngest(struct timeline **timeline, uint64_t died, int64_t bytes);
// Like timeline_add, but first undoes a timeline_remove just before `now`, if there was one: the
// block was not freed after all.
void timeline_restore(struct timeline **timeline, uint64_t born, uint64_t now, int64_t bytes);
// Negative bytes take away, but never to below zero.
void timeline_add_cohort(struct timeline **timeline, struct cohort cohort);
void timeline_add_lifetime(struct timeline **timeline, unsigned class, int64_t bytes);
void timeline_merge(struct timeline **into, struct timeline *from);
// Rounds its times to the ticks of `now`, and gives back the memory that this frees.
void timeline_coarsen(struct timeline **timeline, uint64_t now, unsigned extra_levels);

// For readers of files: takes cohorts in any order, with their times as they are.
struct timeline *timeline_of_cohorts(const struct cohort *cohorts, size_t count);

struct timeline *timeline_share(struct timeline *timeline);
void timeline_release(struct timeline *timeline);
size_t timeline_memory(const struct timeline *timeline);

// NOLINTBEGIN(bugprone-macro-parentheses): `cohort` is a declarator
#define COHORT_EACH(cohort_, timeline)                                                             \
  for (const struct cohort *cohort_ = (timeline) != NULL ? (timeline)->cohorts : NULL;             \
       cohort_ != NULL && cohort_ < (timeline)->cohorts + (timeline)->count; cohort_++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
