// The walker's inner loops. Each takes frames for as long as it can do so from memory known to
// be readable, and leaves the cursor at the first frame that it has not recorded.
#ifndef PRELOAD_UNWIND_FAST_WALK_H
#define PRELOAD_UNWIND_FAST_WALK_H

#include "src/preload/unwind/step.h"

// All write from `next` up to `limit`, and return the new `next`.

// Follows cached rules of the two usual shapes.
uint64_t *fast_walk_cached_rules(struct cursor *cursor, uint64_t *next, uint64_t *limit);

// The same, and writes each frame's stack pointer to `bottoms`.
uint64_t *fast_walk_with_bottoms(struct cursor *cursor, uint64_t *next, uint64_t *limit,
                                 uintptr_t *bottoms);

// Believes the chain of frame pointers while it climbs the stack.
uint64_t *fast_walk_frame_pointers(struct cursor *cursor, uint64_t *next, uint64_t *limit);

#endif
