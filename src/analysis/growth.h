// Decides whether a curve keeps growing. docs/findings.md gives the method and its reasons.
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H

#include "src/analysis/curve.h"

// In samples: what hints at growth, what proves it, and what nearly always shows a leak.
enum { HINT_SAMPLES = 4, PROOF_SAMPLES = 12, AMPLE_SAMPLES = 30 };

// The time over which some processes are judged, and what they did in it. All are points.
struct period {
  struct axis axis;
  int observed; // before this, only the blocks that survived until then are known
  int busy;     // from here to `last` they were idle
  int last;     // from here on they were cleaning up to exit
  bool ended;
  double freed[MAX_POINTS]; // bytes so far, as a measure of the work done
};

// `all` has every batch of the processes, also those that died in the tick of their birth.
void period_init(struct period *period, struct axis axis, int64_t observed_from, bool ended,
                 const batch_list *all);

enum trend { LEVEL, MAY_GROW, GROWS };

struct growth {
  enum trend trend;
  int from, until, age; // of the curve on which it was found
  struct change change;
};

// Tests the live bytes, and then those of the blocks that have outlived their kind.
struct growth growth_of_batches(const struct period *period, const batch_list *batches);

// Tests one curve, such as one of readings.
struct growth growth_of_curve(const struct period *period, const struct curve *curve);

// The mirror image of a steady rise.
bool falls_steadily(const struct curve *curve, int from, int to);

#endif
