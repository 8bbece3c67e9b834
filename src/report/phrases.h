// Wording that several reports share.
#ifndef REPORT_PHRASES_H
#define REPORT_PHRASES_H

#include <stdio.h>

#include "src/analysis/analysis.h"
#include "src/base/text.h"

#define UNFINISHED_WARNING                                                                         \
  "the recording is unfinished: it is the last checkpoint of a collector that is still running "   \
  "or was killed"

// For the head of a table, by enum grouping.
extern const char *const grouping_titles[];

struct phrase {
  char text[96];
};

// "48.0 MiB ± 9.7 MiB", or without the error if it is exact.
struct phrase phrase_estimate(struct estimate estimate);

// "+4.0 MiB/s ± 820.0 KiB/s". Slow rates are per minute, hour or day.
struct phrase phrase_rate(struct rate rate);

// "+1.5 MiB", "0 B"
struct phrase phrase_change(int64_t bytes);

// The answer to "is it a leak?", in a sentence.
struct phrase phrase_headline(const struct analysis *analysis);

// "name  file.c:12", with no line end.
void print_site(FILE *out, const struct call_site *site);

// The rate, name and first few callers of up to `most` growing sites.
void print_growing(FILE *out, const struct analysis *analysis, const char *indent, size_t most,
                   size_t callers);

// What would settle the unknown verdicts among the first `top` sites: up to `most` lines, one for
// each kind of doubt.
void print_advice(FILE *out, const struct analysis *analysis, const char *indent, size_t top,
                  size_t most);

// A line for each thing that the recording lacks.
void print_warnings(FILE *out, const struct analysis *analysis, const char *prefix);

#endif
