// Benchmarks that call the real malloc. They are tracked when the program runs under heapprof.
#ifndef BENCH_ALLOCATION_ALLOCATION_H
#define BENCH_ALLOCATION_ALLOCATION_H

#include <stdlib.h>

#include "bench/shim.h"
#include "src/common/basics.h"

void register_pairs(void);
void register_threads(bool is_tracked);
void register_heaps(void);

static inline void *allocate(size_t size) {
  void *block = malloc(size);
  if (block == NULL)
    bench_fail("out of memory");
  return block;
}

#endif
