#include "src/symbols/string_pool.h"

#include "src/base/memory.h"
#include "src/common/hash.h"

static bool same_text(const void *item, const void *key) {
  return strcmp(item, key) == 0;
}

const char *string_pool_add(struct map *pool, const char *text) {
  uint64_t hash = hash_bytes(text, strlen(text));
  char *copy = map_find(pool, hash, same_text, text);
  if (copy == NULL) {
    copy = must_copy_text(text);
    map_add(pool, hash, copy);
  }
  return copy;
}

const char *string_pool_take(struct map *pool, char *text) {
  const char *copy = string_pool_add(pool, text);
  free(text);
  return copy;
}

void map_free_items(struct map *map) {
  void *item;
  MAP_EACH(item, map)
    free(item);
  map_clear(map);
}
