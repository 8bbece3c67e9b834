// Has the resolving thread read the names that runtimes publish, while they are still there.
#ifndef OUTPUTS_JIT_POLLER_H
#define OUTPUTS_JIT_POLLER_H

#include "src/base/worker.h"
#include "src/heap/heap.h"

struct polled_code {
  struct code *code;
  bool has_ended;
};

// Idle when all zeros.
struct jit_poller {
  struct job job;
  struct heap *heap;
  ARRAY(struct polled_code) codes; // not empty while the job is under way
};

void jit_poller_tick(struct jit_poller *poller, struct heap *heap, struct worker *worker);

#endif
