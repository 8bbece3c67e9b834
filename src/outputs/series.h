// Profiles for servers that keep a series for each set of labels, and refuse large profiles.
// Each takes recordings in DETAIL_BY_NAME, and the caller frees what it returns.
#ifndef OUTPUTS_SERIES_H
#define OUTPUTS_SERIES_H

#include "src/model/recording.h"

// For pushing: what is live in `now`, and what was allocated since `earlier`, which may be NULL.
struct recording *series_since(const struct recording *now, const struct recording *earlier);

// For scraping: `now`, with counters that never fall. `served` starts empty, and keeps them.
struct recording *series_counters(const struct recording *now, struct recording *served);

#endif
