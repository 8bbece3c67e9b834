// A recording's findings, and its heap by call site. Every report is made from this.
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "src/analysis/findings.h"
#include "src/analysis/suppressions.h"
#include "src/base/progress.h"

enum grouping { BY_SITE, BY_FUNCTION, BY_MODULE, BY_THREAD, BY_PROCESS };

// Ends with NULL.
extern const char *const grouping_names[];

// All zeros is the default.
struct analysis_options {
  struct frame_rules frames;
  enum grouping by;
  int32_t pid;       // 0 for all
  uint64_t from, to; // the time to judge; `to` is 0 for the end
  bool at_peak;
  bool is_live;                      // of a running collector, so that being unfinished is no gap
  bool judges_running;               // and not the processes that have ended
  bool sums_exits;                   // shows AT_EXIT in place of LIVE
  struct suppressions *suppressions; // leaves their stacks out of all but the peak
  struct progress *progress;
};

// A site is GROWING only as part of a finding. The others merely describe it.
enum verdict { UNKNOWN, GROWING, PLATEAU, STARTUP, TRANSIENT, VERDICT_COUNT };

struct judgement {
  enum verdict verdict;
  enum doubt doubt; // if UNKNOWN
  struct rate rate; // of the growth if GROWING, else over the second half of the run
  double samples;   // that it held at the end; infinite if that is exact
  bool freed_at_exit;
};

// A call site, or whatever else the options group by.
struct call_site {
  char *key;  // the same for the same site in another recording
  char *name; // short
  struct estimate bytes[MEASURE_COUNT];
  int64_t left_behind;
  int64_t objects; // at the moment shown
  struct judgement judgement;
  const struct row *example; // the one that grew most, or else the heaviest
  double example_growth;
  const struct call *call; // its site
  ARRAY(const struct row *) rows;
};

// For maps of call sites.
map_matches call_site_has_key;

// Here LIVE is what was live together when the command ended, or is live now if it has not.
struct analysis {
  const struct recording *recording;
  struct analysis_options options;
  enum measure shown;
  const struct recorded_process *main; // the command, or the largest process; NULL if there is none
  struct findings findings;
  ARRAY(struct call_site *) sites; // the largest first
  struct estimate total[MEASURE_COUNT];
  struct estimate left_behind; // by processes that ended earlier
  bool is_difference;          // an imported profile with negative amounts
  struct frames *frames;
};

// The recording, and all that the options point to, must outlive the analysis.
struct analysis *analysis_new(const struct recording *recording,
                              const struct analysis_options *options);
void analysis_free(struct analysis *analysis);

static inline bool analysis_has_pid(const struct analysis *analysis, int32_t pid) {
  return analysis->options.pid == 0 || analysis->options.pid == pid;
}

// An imported profile may not say how it was sampled.
static inline bool analysis_knows_errors(const struct analysis *analysis) {
  return analysis->recording->interval > 0 || analysis->recording->has_timeline;
}

struct estimate analysis_row_bytes(const struct analysis *analysis, const struct row *row,
                                   enum measure measure);

// "file.c:12", a module's name, "under" a caller that has a name, or empty. The caller frees it.
char *call_site_place(const struct analysis *analysis, const struct call_site *site);

#endif
