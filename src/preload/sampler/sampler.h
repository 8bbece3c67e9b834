// Draws the distances between sampled bytes; docs/reference/sampling.md has the maths. Safe inside
// malloc. It uses integers only, since floating point would change the host's exception flags.
#ifndef PRELOAD_SAMPLER_SAMPLER_H
#define PRELOAD_SAMPLER_SAMPLER_H

#include "src/common/basics.h"

// One thread's state. All zeros is a thread that has not begun.
struct sampler {
  uint64_t countdown; // the block that takes this to zero or below is sampled
  uint64_t random;
  bool begun;
};

// Gives a thread its first distance, drawn like any other, so that short threads are not favoured.
void sampler_begin(struct sampler *sampler, uint64_t seed, uint64_t interval);

// Draws the next distance. A block of S bytes uses it up with probability 1 - exp(-S / interval),
// or always at an interval of 1.
void sampler_redraw(struct sampler *sampler, uint64_t interval);

#endif
