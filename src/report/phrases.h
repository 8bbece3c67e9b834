// Wording that several reports share.
#ifndef REPORT_PHRASES_H
#define REPORT_PHRASES_H

#include <stdio.h>

#include "src/analysis/rss.h"
#include "src/report/gaps.h"

// By enum grouping, for the head of a table; by enum verdict; and by enum rss_part.
extern const char *const grouping_titles[];
extern const char *const verdict_names[VERDICT_COUNT];
extern const struct rss_part_name {
  const char *key, *label, *meaning;
  bool estimated;
} rss_part_names[RSS_PART_COUNT];

struct phrase {
  char text[256];
};

#define PHRASE(...)                                                                                \
  ({                                                                                               \
    struct phrase phrase_;                                                                         \
    snprintf(phrase_.text, sizeof phrase_.text, __VA_ARGS__);                                      \
    phrase_;                                                                                       \
  })

// "48.0 MiB ± 9.7 MiB", or without the error if it is exact.
struct phrase phrase_estimate(struct estimate estimate);

// Likewise, but says so if the error is unknown.
struct phrase phrase_total(const struct analysis *analysis, enum measure measure);

// "+4.0 MiB/s ± 820.0 KiB/s". Slow rates are per minute, hour or day.
struct phrase phrase_rate(struct rate rate);

// "+1.5 MiB", "0 B"
struct phrase phrase_change(int64_t bytes);

// "1.5 s", or "-20.0 s" for a time before the recording began.
struct phrase phrase_time(double seconds);

// "2027-01-02 10:46:04 UTC": when the recording ended, in local time. Empty if that is unknown.
struct phrase phrase_date(const struct recording *recording);

// "1 other process ran on for 3.0 s", as a daemon's child does once the command has ended; or
// empty.
struct phrase phrase_survivors(const struct analysis *analysis);

// What the user can do to resolve `doubt`. `samples` is how many the verdict is based on.
struct phrase phrase_next_step(const struct analysis *analysis, enum doubt doubt, double samples);

// "name  file.c:12", with no line end.
void print_call(FILE *out, const struct call *call);
void print_site(FILE *out, const struct analysis *analysis, const struct call_site *site);

// Warnings about what is missing from the recording.
sentence_list warnings_of(const struct analysis *analysis);
void print_warnings(FILE *out, const struct analysis *analysis, const char *prefix);

#endif
