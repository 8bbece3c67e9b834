// A hash set of pointers to items that hold their own keys. All zeros is empty.
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "src/common/basics.h"

struct map_slot {
  uint64_t hash;
  void *item;
};

struct map {
  struct map_slot *slots;
  size_t count, capacity;
};

typedef bool map_matches(const void *item, const void *key);

// Hashes must be well mixed (src/common/hash.h). With `matches` NULL, an equal hash is a match,
// which suits hash_mix of a 64-bit key, since that is one-to-one.
void *map_find(const struct map *map, uint64_t hash, map_matches *matches, const void *key);

// `item` is not NULL, and its key is not in the map.
void map_add(struct map *map, uint64_t hash, void *item);

void map_remove(struct map *map, uint64_t hash, const void *item);

// Empties the map. The items are the caller's.
void map_clear(struct map *map);

// Empties the map, and frees each item.
void map_free_items(struct map *map);

// The item at or after `*cursor`, or NULL.
void *map_next(const struct map *map, size_t *cursor);

// Visits each item through the declared pointer `item`. The map must not change meanwhile.
#define MAP_EACH(item, map) for (size_t cursor_ = 0; ((item) = map_next(map, &cursor_)) != NULL;)

#endif
