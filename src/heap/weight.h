// What one sample stands for; docs/reference/sampling.md derives it.
#ifndef HEAP_WEIGHT_H
#define HEAP_WEIGHT_H

#include "src/model/row.h"

enum { DITHER_BITS = 12 };

// `dither` is a random number of DITHER_BITS, fixed for the sample, that decides how to round.
struct amount sample_weight(uint64_t size, uint64_t interval, unsigned dither);

#endif
