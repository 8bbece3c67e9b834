// How each call site changed between two recordings or profiles.
#ifndef ANALYSIS_COMPARISON_H
#define ANALYSIS_COMPARISON_H

#include "src/analysis/analysis.h"

struct difference {
  const struct call_site *site; // NULL for the total
  int64_t before, after, error; // `error` is half the width of the 95% interval of the change
  bool within_noise;
  const struct analysis *analysis; // of the site
};

struct comparison {
  const struct analysis *before, *after;
  ARRAY(struct difference) sites; // real changes first, then the largest; none that is 0 in both
  struct difference total;
  size_t changed;
  bool knows_errors;
};

// Whether some binary was rebuilt in between, so that line numbers cannot be compared.
bool comparison_sees_rebuild(const struct recording *before, const struct recording *after);

// Free `sites.items` when done.
struct comparison comparison_of(const struct analysis *before, const struct analysis *after);

#endif
