// Decides whether a curve keeps growing. docs/reference/growth.md gives the method and its reasons.
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H

#include "src/analysis/period.h"

// In samples: what hints at growth, what proves it, and what nearly always shows a leak.
enum { HINT_SAMPLES = 4, PROOF_SAMPLES = 12, AMPLE_SAMPLES = 30 };

enum trend { LEVEL, MAY_GROW, GROWS };

// A mixture of unrelated paths can add up to any curve, but seldom to a straight line.
enum proof { PROOF_USUAL, PROOF_STRICT };

struct growth {
  enum trend trend;
  int from, until;
  struct change change;
  // Growth is judged up to `end`. Where it is one of survivors, they were born up to `until`, and
  // were judged with each death brought forward to the point in `deaths`.
  int end;
  bool is_of_survivors;
  uint8_t deaths[MAX_POINTS];
};

// Tests the live bytes, and then those of the blocks that have outlived their kind.
struct growth growth_of_batches(const struct period *period, const batch_list *batches,
                                enum proof proof);

// Tests one curve, such as one of readings.
struct growth growth_of_curve(const struct period *period, const struct curve *curve);

// The part of these batches in a growth.
struct change growth_change(const struct growth *growth, const batch_list *batches);

// Whether there is evidence against a leak: they turn over, or have stopped coming.
bool is_bounded(const struct period *period, const batch_list *batches);

// Whether it has the shape of a steady rise, or the mirror image of that.
bool moves_steadily(const struct curve *curve, int from, int to);

#endif
