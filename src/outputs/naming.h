// Gives names to the stacks in a copy of the heap. For the resolving thread.
#ifndef OUTPUTS_NAMING_H
#define OUTPUTS_NAMING_H

#include "src/heap/copy.h"

// Adds the copy's processes, rows and gaps to `merge`. Returns false if some names may yet improve,
// because a debug file is on its way.
bool merge_named_copy(struct merge *merge, const struct heap_copy *copy);

#endif
