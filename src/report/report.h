// An analysis in each of the forms that people and programs read. They write to any stream, so
// with open_memstream a report can be made in memory.
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include <stdio.h>

#include "src/analysis/analysis.h"
#include "src/analysis/comparison.h"

// Near the start of every JSON and HTML report.
#define REPORT_FORMAT "heapprof-report"

// `top` is how many call sites to list at most.
void report_text(FILE *out, const struct analysis *analysis, size_t top);
void report_json(FILE *out, const struct analysis *analysis, size_t top);
void report_html(FILE *out, const struct analysis *analysis, size_t top);
void report_folded(FILE *out, const struct analysis *analysis);

// The table of call sites alone.
void report_table(FILE *out, const struct analysis *analysis, size_t top);

void report_comparison_text(FILE *out, const struct comparison *comparison, size_t top);
void report_comparison_json(FILE *out, const struct comparison *comparison, size_t top);

#endif
