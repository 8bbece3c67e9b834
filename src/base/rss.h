// What a process has in RAM at one moment.
#ifndef BASE_RSS_H
#define BASE_RSS_H

#include "src/common/basics.h"

// In bytes, but for `threads`. The stacks are part of `anonymous`.
struct rss {
  int64_t anonymous, files, shared, swapped, highest;
  int64_t main_stack, thread_stacks;
  int64_t threads;
};

static inline int64_t rss_total(const struct rss *rss) {
  return rss->anonymous + rss->files + rss->shared;
}

#endif
