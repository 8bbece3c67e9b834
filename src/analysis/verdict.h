// What a call site's memory does over time. docs/verdicts.md gives the method.
#ifndef ANALYSIS_VERDICT_H
#define ANALYSIS_VERDICT_H

#include "src/analysis/growth.h"

enum verdict { UNKNOWN, GROWING, PLATEAU, STARTUP, TRANSIENT, VERDICT_COUNT };

extern const char *const verdict_names[VERDICT_COUNT];

// Why a verdict is UNKNOWN.
enum doubt { NO_TIMELINE, RUN_TOO_SHORT, TOO_FEW_SAMPLES, STILL_RISING };

#define SHORTEST_JUDGED_RUN (500 * MILLISECOND)

struct judgement {
  enum verdict verdict;
  enum doubt doubt;
  struct rate rate;   // of the growth if GROWING, else over the second half of the run
  double held;        // live at the end, before any clean-up
  double samples;     // how many `held` rests on; infinite if it is exact
  bool freed_at_exit; // most of `held` went in the process's last moments
  uint64_t duration;  // of the course
};

// For a course of about SHORTEST_JUDGED_RUN or more. `highest` is a level that the site is known
// to have reached, perhaps between two ticks.
struct judgement verdict_judge(const struct course *course, double highest);

// For an UNKNOWN verdict, what is lacking and what would settle it. The caller frees it.
char *verdict_advice(const struct judgement *judgement, int64_t interval);

#endif
