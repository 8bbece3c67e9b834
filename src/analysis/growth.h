// Decides whether a call site keeps growing. docs/verdicts.md gives the method and its reasons.
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H

#include "src/analysis/course.h"

// Growth needs the evidence of this many samples.
enum { GROWTH_MIN_SAMPLES = 12 };

struct rate {
  double bytes_per_second, error; // half the width of the 95% interval
};

// `all` is the curve of blocks of every age. On true, `*rate` is how fast the site grows.
bool growth_find(const struct curve *all, struct rate *rate);

// The mean rate of change from the end of tick `from` on.
struct rate growth_rate(const struct curve *curve, int from);

#endif
