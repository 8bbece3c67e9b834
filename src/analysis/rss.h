// Explains a process's RSS: how much of it is the live heap, and what the rest is.
#ifndef ANALYSIS_RSS_H
#define ANALYSIS_RSS_H

#include "src/analysis/analysis.h"

// The anonymous ones come first.
enum rss_part {
  RSS_HEAP,
  RSS_OVERHEAD,
  RSS_MAPPINGS,
  RSS_STACKS,
  RSS_STATIC_DATA,
  RSS_ALLOCATOR, // the rest of what is anonymous
  RSS_FILES,
  RSS_SHARED,
  RSS_PART_COUNT,
};

// For a sum over processes: without what its parent has too. The reading's `anonymous` is known.
void rss_own_parts(const struct rss_reading *reading, int64_t parts[RSS_PART_COUNT]);

// At the process's last reading. The parts add up to `total`, which is 0 if there was none.
struct rss_split {
  int64_t time; // on the recording's clock
  int64_t total, parts[RSS_PART_COUNT];
  int64_t live, live_error;
  int64_t not_resident; // at least this much of the live heap is untouched or swapped out
  int64_t forked;       // is in its parent's RSS too
  bool lacks_earlier;   // it was attached to, so RSS_ALLOCATOR has all that it held by then
  bool is_split;        // otherwise RSS_ALLOCATOR has the mappings and stacks too
};

struct rss_split rss_split_of(const struct analysis *analysis,
                              const struct recorded_process *process);

// Fills `largest` with up to `most` of the processes that were read, those with a finding
// first, then those that lasted to the end, each by falling RSS.
size_t rss_largest_processes(const struct analysis *analysis,
                             const struct recorded_process **largest, size_t most);

// The highest RSS of any one process, or 0. `*process` is NULL if it is not known which that was.
int64_t rss_highest(const struct analysis *analysis, const struct recorded_process **process);

// Whether its anonymous and shared memory was ever far more than its blocks explain. Less is enough
// if it was also more than `limit`.
bool rss_is_mostly_unseen(const struct recorded_process *process, uint64_t limit);

enum reading_part {
  READING_PRIVATE,     // anonymous memory, resident or swapped out
  READING_WITH_SHARED, // and shared memory, which mappings may be
  READING_HEAP,
  READING_FREED,
  READING_CPU_TIME,
  READING_REMAINDER, // what no part explains of READING_PRIVATE; sampling can make it negative
};

// Adds a value to `bytes` for each point of the axis. Returns false if it was never read.
bool rss_add_readings(const struct recorded_process *process, enum reading_part part,
                      const struct axis *axis, double *bytes);

#endif
