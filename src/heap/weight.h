// What one sample stands for; docs/sampling.md derives it.
#ifndef HEAP_WEIGHT_H
#define HEAP_WEIGHT_H

#include "src/common/basics.h"

// Whole numbers, so that taking away all that was added leaves exactly zero.
struct amount {
  uint64_t objects, bytes;
};

enum { DITHER_BITS = 12 };

// `dither` is a random number of DITHER_BITS, fixed for the sample, that decides how to round.
struct amount sample_weight(uint64_t size, uint64_t interval, unsigned dither);

static inline struct amount amount_plus(struct amount a, struct amount b) {
  return (struct amount){a.objects + b.objects, a.bytes + b.bytes};
}

static inline struct amount amount_minus(struct amount a, struct amount b) {
  return (struct amount){a.objects - b.objects, a.bytes - b.bytes};
}

#endif
