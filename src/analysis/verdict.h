// Describes in a word what a call site's memory did. The findings alone decide what is growing.
#ifndef ANALYSIS_VERDICT_H
#define ANALYSIS_VERDICT_H

#include "src/analysis/analysis.h"

// `site_of_row` has, for each row, its site or NULL.
void verdicts_give(struct analysis *analysis, struct call_site *const *site_of_row);

#endif
