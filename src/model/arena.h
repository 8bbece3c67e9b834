// Many small blocks that are freed together. All zeros is empty.
#ifndef MODEL_ARENA_H
#define MODEL_ARENA_H

#include "src/base/memory.h"

struct arena {
  ARRAY(void *) chunks;
  char *next;
  size_t left, total;
};

// Zeroed, and aligned for pointers and 64-bit numbers.
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
void arena_clear(struct arena *arena);

#endif
