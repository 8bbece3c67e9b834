// Keeps one copy of each string, identified by its address or by a dense id. For one thread at a
// time, though any thread may read a string that it was given.
#ifndef BASE_INTERNER_H
#define BASE_INTERNER_H

#include "src/base/map.h"
#include "src/base/memory.h"

// All zeros holds only the empty string, whose id is always 0.
struct interner {
  struct map by_text;
  ARRAY(struct interned *) by_id; // from id 1 on
  size_t bytes;                   // about what it takes in memory
};

// The interner's copy of `text`, which lasts until it is cleared. Equal texts give one address.
const char *intern(struct interner *interner, const char *text);

// NULL if it has no such text.
const char *interner_find(const struct interner *interner, const char *text);

// As intern, for an allocated `text`, which it frees.
const char *intern_and_free(struct interner *interner, char *text);

// Ids count up in the order in which their strings first came.
uint32_t intern_id(struct interner *interner, const char *text);

// `id` is below interner_count.
const char *interner_text(const struct interner *interner, uint32_t id);

static inline size_t interner_count(const struct interner *interner) {
  return interner->by_id.count + 1;
}

void interner_clear(struct interner *interner);

#endif
