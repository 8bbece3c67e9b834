#include "src/base/map.h"

#include "src/base/memory.h"

void *map_find(const struct map *map, uint64_t hash, map_matches *matches, const void *key) {
  if (map->count == 0)
    return NULL;
  size_t mask = map->capacity - 1;
  for (size_t i = hash & mask; map->slots[i].item != NULL; i = (i + 1) & mask)
    if (map->slots[i].hash == hash && (matches == NULL || matches(map->slots[i].item, key)))
      return map->slots[i].item;
  return NULL;
}

static void place(struct map *map, struct map_slot slot) {
  size_t mask = map->capacity - 1, i = slot.hash & mask;
  while (map->slots[i].item != NULL)
    i = (i + 1) & mask;
  map->slots[i] = slot;
}

void map_add(struct map *map, uint64_t hash, void *item) {
  if (map->count >= map->capacity / 4 * 3) {
    struct map old = *map;
    map->capacity = max_u64(old.capacity * 2, 8);
    map->slots = must_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
      if (old.slots[i].item != NULL)
        place(map, old.slots[i]);
    free(old.slots);
  }
  place(map, (struct map_slot){hash, item});
  map->count++;
}

void map_remove(struct map *map, uint64_t hash, const void *item) {
  if (map->count == 0)
    return;
  size_t mask = map->capacity - 1, hole = hash & mask;
  for (; map->slots[hole].item != item; hole = (hole + 1) & mask)
    if (map->slots[hole].item == NULL)
      return;
  // Pull back each later item whose search would otherwise stop at the hole.
  for (size_t i = (hole + 1) & mask; map->slots[i].item != NULL; i = (i + 1) & mask) {
    if (((i - map->slots[i].hash) & mask) >= ((i - hole) & mask)) {
      map->slots[hole] = map->slots[i];
      hole = i;
    }
  }
  map->slots[hole].item = NULL;
  map->count--;
}

void map_clear(struct map *map) {
  free(map->slots);
  *map = (struct map){0};
}

void map_free_items(struct map *map) {
  for (size_t i = 0; i < map->capacity; i++)
    free(map->slots[i].item);
  map_clear(map);
}

void *map_next(const struct map *map, size_t *cursor) {
  while (*cursor < map->capacity)
    if (map->slots[(*cursor)++].item != NULL)
      return map->slots[*cursor - 1].item;
  return NULL;
}
