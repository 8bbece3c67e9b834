// The walker's two inner loops. Each takes frames for as long as it can do so from memory known to
// be readable, and leaves the cursor at the first frame that it has not recorded.
#ifndef PRELOAD_UNWIND_FAST_WALK_H
#define PRELOAD_UNWIND_FAST_WALK_H

#include "src/preload/unwind/step.h"

// Both write from `next` up to `limit`, and return the new `next`.

// Follows cached rules of the two usual shapes.
uint64_t *fast_walk_cached_rules(struct cursor *cursor, uint64_t *next, uint64_t *limit);

// Believes the chain of frame pointers while it climbs the stack.
uint64_t *fast_walk_frame_pointers(struct cursor *cursor, uint64_t *next, uint64_t *limit);

#endif
