// A recording by call site, with a verdict on each. Every report is made from this.
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "src/analysis/estimate.h"
#include "src/analysis/folding.h"
#include "src/analysis/suppressions.h"
#include "src/analysis/verdict.h"
#include "src/base/progress.h"
#include "src/model/recording.h"

enum grouping { BY_SITE, BY_FUNCTION, BY_MODULE, BY_THREAD, BY_PROCESS };

// NULL-ended.
extern const char *const grouping_names[];

// All zeros is the default.
struct analysis_options {
  struct fold_rules fold;
  enum grouping by;
  int32_t pid; // 0 for all
  bool at_peak;
  struct suppressions *suppressions; // leaves their stacks out of all but the peak
  struct progress *progress;
};

enum measure { LIVE, PEAK, ALLOCATED, MEASURE_COUNT };

// One stack, with its call site.
struct witness {
  const struct profile *profile;
  const struct profile_sample *sample;
  struct source_frame frame;
  uint32_t folded;
};

// A call site, or whatever else the options group by.
struct call_site {
  char *key;   // the same for the same site in another recording
  char *name;  // short
  char *place; // "file.c:12", a module's name, or empty
  struct estimate bytes[MEASURE_COUNT];
  int64_t objects; // at the moment shown
  struct judgement judgement;
  struct witness witness;  // its heaviest stack
  ARRAY(uint32_t) samples; // its indexes in the `live` profile
};

// For maps of call sites.
map_matches call_site_has_key;

struct analysis {
  const struct recording *recording;
  struct analysis_options options;
  enum measure shown;              // LIVE or PEAK
  ARRAY(struct call_site *) sites; // the largest first
  struct estimate total[MEASURE_COUNT];
  size_t growing;
  ARRAY(const char *) warnings; // without PROFILE_WARNING
  struct folding *folding;
};

// The recording, and all that the options point to, must outlive the analysis.
struct analysis *analysis_new(const struct recording *recording,
                              const struct analysis_options *options);
void analysis_free(struct analysis *analysis);

static inline bool analysis_has_pid(const struct analysis *analysis, int32_t pid) {
  return analysis->options.pid == 0 || analysis->options.pid == pid;
}

// The process that the recording is most about, or NULL: the one with the largest heap.
const struct recorded_process *analysis_main_process(const struct analysis *analysis);

// "file.c:12", or else the module's name. The caller frees it.
char *frame_place(struct source_frame frame);

#endif
