#include "src/model/arena.h"

enum { CHUNK_SIZE = 64 << 10 };

void *arena_alloc(struct arena *arena, size_t count, size_t size) {
  size_t bytes = round_up(max_u64(count * size, 1), sizeof(uint64_t));
  arena->total += bytes;
  if (bytes > CHUNK_SIZE / 4) {
    ARRAY_ADD(arena->chunks, must_alloc(count, size));
    return arena->chunks.items[arena->chunks.count - 1];
  }
  if (bytes > arena->left) {
    arena->next = must_alloc(1, arena->left = CHUNK_SIZE);
    ARRAY_ADD(arena->chunks, arena->next);
  }
  arena->left -= bytes;
  return (arena->next += bytes) - bytes;
}

void arena_clear(struct arena *arena) {
  ARRAY_EACH(chunk, arena->chunks)
    free(*chunk);
  free(arena->chunks.items);
  *arena = (struct arena){0};
}
