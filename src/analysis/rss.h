// Explains a process's RSS: how much of it is the live heap, and what the rest is.
#ifndef ANALYSIS_RSS_H
#define ANALYSIS_RSS_H

#include "src/analysis/analysis.h"

enum rss_part { RSS_HEAP, RSS_OTHER_ANONYMOUS, RSS_STACKS, RSS_FILES, RSS_SHARED, RSS_PART_COUNT };

struct rss_part_name {
  const char *key, *label, *meaning;
  bool estimated;
};

extern const struct rss_part_name rss_part_names[RSS_PART_COUNT];

// At the process's last reading. The parts add up to `total`, which is 0 if there was none.
struct rss_split {
  int64_t total, parts[RSS_PART_COUNT];
  int64_t live, live_error;
  int64_t not_resident; // at least this much of the live heap is untouched or swapped out
};

struct rss_split rss_split_of(const struct analysis *analysis,
                              const struct recorded_process *process);

// Fills `largest` with up to `most` of the processes that were read, by falling RSS.
size_t rss_largest_processes(const struct analysis *analysis,
                             const struct recorded_process **largest, size_t most);

#endif
