// A sum of weighted samples, with its sampling variance.
#ifndef ANALYSIS_ESTIMATE_H
#define ANALYSIS_ESTIMATE_H

#include <math.h>

#include "src/model/recording.h"

// Standard errors on each side of a 95% interval.
#define Z_95 1.959964

struct estimate {
  int64_t bytes;
  double variance;
};

struct rate {
  double bytes_per_second, error; // half the width of the 95% interval
};

// What each estimated byte of blocks of this size adds to the variance: `interval` for small
// blocks, falling to 0 for those so large that they are always sampled.
static inline double variance_per_byte(double size, double interval) {
  enum { ALWAYS_SAMPLED = 16 }; // intervals; one such block in nine million is missed
  if (interval <= 1 || size >= ALWAYS_SAMPLED * interval)
    return 0;
  return size <= 0 ? interval : size / expm1(size / interval);
}

// The mean, where a row has blocks of several sizes. 0 if unknown.
static inline double row_block_size(const struct row *row) {
  struct amount all = row->amounts[row->amounts[ALLOCATED].objects != 0 ? ALLOCATED : LIVE];
  if (row->block_size > 0 || all.objects == 0)
    return (double)row->block_size;
  return (double)all.bytes / (double)all.objects;
}

static inline double row_variance_per_byte(const struct recording *recording,
                                           const struct row *row) {
  // Pages are counted, not sampled, unless the row gives what one of its samples stands for.
  if (!row_is_heap(row) || recording->is_of_mappings)
    return (double)row->block_size;
  int64_t interval = row_process(recording, row)->interval;
  return variance_per_byte(row_block_size(row),
                           (double)(interval > 0 ? interval : recording->interval));
}

static inline struct estimate estimate_of(const struct recording *recording, const struct row *row,
                                          int64_t bytes) {
  return (struct estimate){bytes, fabs((double)bytes) * row_variance_per_byte(recording, row)};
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
