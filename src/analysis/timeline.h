// Live bytes and RSS over the whole recording, and the ages and lifetimes of a site's blocks.
#ifndef ANALYSIS_TIMELINE_H
#define ANALYSIS_TIMELINE_H

#include "src/analysis/analysis.h"

// The time from the first process's start to the last one's end. Each series below has a value for
// the end of each of its course_ticks.
struct timeline {
  const struct analysis *analysis;
  uint64_t start;
  struct course axis;
};

struct timeline timeline_of(const struct analysis *analysis);
void timeline_site(const struct timeline *timeline, const struct call_site *site, double *bytes);

// Summed over processes, so pages that they share count more than once. 0 where none was read.
void timeline_rss(const struct timeline *timeline, double *bytes);

enum { AGE_PARTS = 8 };

struct block_ages {
  int64_t live[AGE_PARTS]; // by age at the end, in equal parts of the timeline, youngest first
  int64_t freed[LIFETIME_CLASSES];
};

struct block_ages timeline_ages(const struct timeline *timeline, const struct call_site *site);

#endif
