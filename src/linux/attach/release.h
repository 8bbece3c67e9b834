// Lets a stopped thread go so that its system call ends as it would have: a transfer with all of
// its bytes, and a wait at its first deadline.
#ifndef LINUX_ATTACH_RELEASE_H
#define LINUX_ATTACH_RELEASE_H

#include "src/linux/attach/address_space.h"
#include "src/linux/attach/traced_thread.h"

// Read before many threads are stopped, since it takes long.
struct release_plan {
  struct address_space space;
  uint64_t finish; // the library's function for it, or 0 if the target has no library
};

void release_plan_read(struct release_plan *plan, const struct target *target);
void release_plan_free(struct release_plan *plan);

void release_by_plan(const struct release_plan *plan, struct traced_thread *thread);

// For a single thread.
void release_one(const struct target *target, struct traced_thread *thread);

#endif
