// Moves ended processes out of the live heap, into a recording that has their names. That lets go
// of their samples, their binaries and the names of their generated code.
#ifndef OUTPUTS_RETIREMENT_H
#define OUTPUTS_RETIREMENT_H

#include "src/base/worker.h"
#include "src/heap/copy.h"

struct retired_processes *retired_processes_new(void);

// After the worker has stopped, and before the heap is freed.
void retired_processes_free(struct retired_processes *retired);

// For the draining thread. Call after each round.
void retirement_round(struct heap *heap, struct worker *worker, uint64_t now);

// For the resolving thread. Adds the processes that were retired before `copy` was taken and that
// match its filter.
void merge_retired(struct merge *merge, struct heap_copy *copy);

#endif
