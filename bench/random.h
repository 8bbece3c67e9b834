// Repeatable pseudo-random choices.
#ifndef BENCH_RANDOM_H
#define BENCH_RANDOM_H

#include "src/common/hash.h"

// `limit` is at most 2^32.
static inline size_t random_below(uint64_t *state, size_t limit) {
  return (hash_mix(*state += HASH_GOLDEN) >> 32) * limit >> 32;
}

#endif
