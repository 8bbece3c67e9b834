// A sum of weighted samples, with its sampling variance.
#ifndef ANALYSIS_ESTIMATE_H
#define ANALYSIS_ESTIMATE_H

#include <math.h>

#include "src/model/profile.h"

// Standard errors on each side of a 95% interval.
#define Z_95 1.959964

struct estimate {
  int64_t bytes;
  double variance;
};

// What each estimated byte of blocks of this size adds to the variance: `interval` for small
// blocks, falling to 0 for those so large that they are always sampled.
static inline double variance_per_byte(double size, double interval) {
  enum { ALWAYS_SAMPLED = 16 }; // intervals; one such block in nine million is missed
  if (interval <= 1 || size >= ALWAYS_SAMPLED * interval)
    return 0;
  return size <= 0 ? interval : size / expm1(size / interval);
}

// `value` is INUSE_SPACE or ALLOC_SPACE.
static inline struct estimate estimate_of(const struct profile *profile,
                                          const struct profile_sample *sample,
                                          enum profile_value value) {
  double bytes = (double)sample->values[value], size = (double)sample->block_size;
  int64_t objects = sample->values[value == INUSE_SPACE ? INUSE_OBJECTS : ALLOC_OBJECTS];
  if (size <= 0 && objects != 0)
    size = bytes / (double)objects;
  return (struct estimate){sample->values[value],
                           fabs(bytes) * variance_per_byte(size, (double)profile->period)};
}

static inline void estimate_add(struct estimate *sum, struct estimate part) {
  sum->bytes += part.bytes;
  sum->variance += part.variance;
}

// Half the width of the 95% interval of a sum of samples that each weigh about `sample_bytes`.
// It allows for one sample more than was seen, or a small count would claim too much.
static inline double error_of(double variance, double sample_bytes) {
  return Z_95 * sqrt(variance + sample_bytes * sample_bytes);
}

static inline double estimate_sample_bytes(struct estimate estimate) {
  return estimate.bytes == 0 ? 0 : estimate.variance / fabs((double)estimate.bytes);
}

static inline int64_t estimate_error(struct estimate estimate) {
  return llround(error_of(estimate.variance, estimate_sample_bytes(estimate)));
}

#endif
