// Live bytes and RSS over the whole recording, and the ages and lifetimes of a site's blocks.
#ifndef ANALYSIS_CHART_H
#define ANALYSIS_CHART_H

#include "src/analysis/rss.h"

// From the first process's start to the last one's end.
struct axis chart_axis(const struct analysis *analysis);

// Each adds to `bytes`, which has a value for each point of the axis.
void chart_add_row(const struct recording *recording, const struct axis *axis,
                   const struct row *row, double *bytes);
void chart_add_site(const struct recording *recording, const struct axis *axis,
                    const struct call_site *site, double *bytes);
void chart_add_finding(const struct recording *recording, const struct axis *axis,
                       const struct finding *finding, double *bytes);

// A page that a child shares with its parent counts once. Format 1 has only the total.
struct rss_chart {
  double total[MAX_POINTS], parts[RSS_PART_COUNT][MAX_POINTS];
};

void chart_add_rss(const struct recorded_process *process, const struct axis *axis,
                   struct rss_chart *chart);

enum { AGE_PARTS = 8 };

struct block_ages {
  int64_t live[AGE_PARTS]; // by age at the end, in equal parts of the axis, youngest first
  int64_t freed[LIFETIME_CLASSES];
};

struct block_ages chart_ages(const struct recording *recording, const struct axis *axis,
                             const struct call_site *site);

#endif
