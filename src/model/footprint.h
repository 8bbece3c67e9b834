// The memory of one process over time. Times count from when it was first seen.
#ifndef MODEL_FOOTPRINT_H
#define MODEL_FOOTPRINT_H

#include "src/base/memory.h"
#include "src/base/rss.h"

// All zeros has no reading. Free `rss.items` when done.
struct footprint {
  uint64_t time; // of the last reading
  struct rss last;
  int64_t live; // the process's heap at that moment
  uint8_t level;
  ARRAY(int64_t) rss; // for each tick, its last reading, or else the one before
};

// Adds `last` as the reading at `time`, which is not before the previous one.
void footprint_note(struct footprint *footprint, uint64_t time, int64_t live);

struct footprint footprint_copy(const struct footprint *footprint);

#endif
