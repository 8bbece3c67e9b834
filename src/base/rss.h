// What a process has in RAM at one moment.
#ifndef BASE_RSS_H
#define BASE_RSS_H

#include "src/common/basics.h"

// In bytes, except `threads`.
struct rss {
  int64_t anonymous, files, shared, swapped, highest;
  int64_t stack_size; // of the main thread's addresses, which need not be resident
  int64_t threads;
};

static inline int64_t rss_total(const struct rss *rss) {
  return rss->anonymous + rss->files + rss->shared;
}

#endif
