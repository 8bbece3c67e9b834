// One copy of each string. A pool is a map: all zeros is empty.
#ifndef SYMBOLS_STRING_POOL_H
#define SYMBOLS_STRING_POOL_H

#include "src/base/map.h"

// The pool's copy of `text`, which lasts until the pool is freed.
const char *string_pool_add(struct map *pool, const char *text);

// The same for an allocated `text`, which it frees.
const char *string_pool_take(struct map *pool, char *text);

// Frees each item of any map, and empties it.
void map_free_items(struct map *map);

#endif
