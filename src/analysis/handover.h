// A rise that a steady fall elsewhere in the process cancels is no growth: a cache that one path
// has filled and another refills, or a table that is being moved.
#ifndef ANALYSIS_HANDOVER_H
#define ANALYSIS_HANDOVER_H

#include "src/analysis/call_tree.h"

// Of the leaves that are not taken: what has steadily fallen, less what has steadily risen. In a
// large tree chance alone makes as much of one as of the other.
struct change handover_fall(const struct node *root, int from, int to);

struct handover {
  struct change fall;
  double all_rises; // of the suspects together
  double spent;     // each fall excuses one rise only
};

bool handover_excuses(struct handover *handover, struct change rise);

#endif
