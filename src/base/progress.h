// A line on stderr that shows how far long work has come. For one thread.
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "src/common/basics.h"

// All zeros shows nothing, and so does a NULL pointer to one.
struct progress {
  uint64_t next_time;
  bool shown;
};

// It stays silent unless stderr is a terminal, and for work that is soon done.
struct progress progress_start(void);

// `total` is 0 if unknown.
void progress_step(struct progress *progress, const char *doing, size_t done, size_t total);
void progress_clear(struct progress *progress);

#endif
