// Explains a process's RSS: how much of it is the live heap, and what the rest is.
#ifndef ANALYSIS_RSS_H
#define ANALYSIS_RSS_H

#include "src/analysis/analysis.h"

enum rss_part { RSS_HEAP, RSS_OTHER_ANONYMOUS, RSS_STACKS, RSS_FILES, RSS_SHARED, RSS_PART_COUNT };

// At the process's last reading. The parts add up to `total`, which is 0 if there was none.
struct rss_split {
  int64_t time; // on the recording's clock
  int64_t total, parts[RSS_PART_COUNT];
  int64_t live, live_error;
  int64_t not_resident; // at least this much of the live heap is untouched or swapped out
};

struct rss_split rss_split_of(const struct analysis *analysis,
                              const struct recorded_process *process);

// Fills `largest` with up to `most` of the processes that were read, by falling RSS.
size_t rss_largest_processes(const struct analysis *analysis,
                             const struct recorded_process **largest, size_t most);

// Whether its anonymous memory was ever far more than its blocks explain.
bool rss_is_mostly_unseen(const struct recorded_process *process);

enum reading_part { READING_PRIVATE, READING_HEAP };

// Adds a value to `bytes` for each point of the axis. Returns false if it was never read.
bool rss_add_readings(const struct recorded_process *process, enum reading_part part,
                      const struct axis *axis, double *bytes);

#endif
