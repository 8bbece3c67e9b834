// What a process has in RAM, as /proc tells it.
#ifndef MODEL_RESIDENT_H
#define MODEL_RESIDENT_H

#include "src/common/basics.h"

// In bytes, but for `threads`. The stacks are part of `anonymous`.
struct resident {
  int64_t anonymous, files, shared, swapped, highest;
  int64_t main_stack, thread_stacks;
  int64_t threads;
};

static inline int64_t resident_total(const struct resident *resident) {
  return resident->anonymous + resident->files + resident->shared;
}

// `proc` is an open /proc/PID. Takes no lock that the process could wait for, and so does not
// count `thread_stacks`. Returns false, and changes nothing, if the process has ended or cannot be
// read.
bool resident_read(int proc, struct resident *resident);

// Slower: it counts the pages of each mapping that looks like a thread's stack.
int64_t resident_thread_stacks(int proc, int64_t threads);

#endif
