#include "src/base/interner.h"

#include "src/common/hash.h"

struct interned {
  uint32_t id;
  char text[];
};

// The allocator's header, and a share of the map and the array while each is half full.
enum { OVERHEAD = 16 + 2 * (sizeof(struct map_slot) + sizeof(void *)) };

static bool has_text(const void *item, const void *text) {
  return strcmp(((const struct interned *)item)->text, text) == 0;
}

uint32_t intern_id(struct interner *interner, const char *text) {
  size_t length = strlen(text);
  if (length == 0)
    return 0;
  uint64_t hash = hash_bytes(text, length);
  struct interned *entry = map_find(&interner->by_text, hash, has_text, text);
  if (entry == NULL) {
    entry = must_resize(NULL, sizeof *entry + length + 1, 1);
    entry->id = (uint32_t)interner_count(interner);
    memcpy(entry->text, text, length + 1);
    map_add(&interner->by_text, hash, entry);
    ARRAY_ADD(interner->by_id, entry);
    interner->bytes += length + OVERHEAD;
  }
  return entry->id;
}

const char *interner_text(const struct interner *interner, uint32_t id) {
  static const char empty[] = "";
  return id == 0 ? empty : interner->by_id.items[id - 1]->text;
}

const char *intern(struct interner *interner, const char *text) {
  return interner_text(interner, intern_id(interner, text));
}

const char *interner_find(const struct interner *interner, const char *text) {
  const struct interned *entry =
      map_find(&interner->by_text, hash_bytes(text, strlen(text)), has_text, text);
  return entry != NULL ? entry->text : *text == '\0' ? interner_text(interner, 0) : NULL;
}

const char *intern_and_free(struct interner *interner, char *text) {
  const char *copy = intern(interner, text);
  free(text);
  return copy;
}

void interner_clear(struct interner *interner) {
  map_free_items(&interner->by_text);
  free(interner->by_id.items);
  *interner = (struct interner){0};
}
