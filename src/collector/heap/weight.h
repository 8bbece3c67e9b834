// What one sample stands for; docs/sampling.md derives it.
#ifndef COLLECTOR_HEAP_WEIGHT_H
#define COLLECTOR_HEAP_WEIGHT_H

#include "src/common/basics.h"

// Whole numbers, so that taking away all that was added leaves exactly zero.
struct amount {
  uint64_t objects, bytes;
};

// `identity` is any number that is fixed for the sample: it decides how objects are rounded.
struct amount sample_weight(uint64_t size, uint64_t interval, uint64_t identity);

static inline struct amount amount_plus(struct amount a, struct amount b) {
  return (struct amount){a.objects + b.objects, a.bytes + b.bytes};
}

static inline struct amount amount_minus(struct amount a, struct amount b) {
  return (struct amount){a.objects - b.objects, a.bytes - b.bytes};
}

#endif
