// Keeps a recording of ended processes within a budget. No total changes.
#ifndef MODEL_ENDED_H
#define MODEL_ENDED_H

#include "src/model/recording.h"

enum { ENDED_PROCESSES_KEPT = 4096, MOST_SUMMED_NAMES = 256 };

#define ENDED_BUDGET ((size_t)32 << 20)

// Takes over `ended`, and returns it or a smaller one. The oldest processes are merged by name,
// without timelines; and if that is not enough, the smallest of those sums lose their stacks.
struct recording *ended_keep_within(struct recording *ended, size_t budget);

#endif
