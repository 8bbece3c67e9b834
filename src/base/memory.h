// Allocation in the command, which ends with a message when memory runs out, and growable arrays.
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdio.h>
#include <stdlib.h>

#include "src/common/basics.h"

__attribute__((noreturn)) void out_of_memory(void);

// Zeroed.
__attribute__((returns_nonnull)) void *must_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *must_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *must_copy(const void *memory, size_t size);
__attribute__((returns_nonnull)) char *must_copy_text(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *must_format(const char *format, ...);

// A stream that builds a text in memory. Both results are set once it is closed.
__attribute__((returns_nonnull)) FILE *must_open_text(char **text, size_t *size);
void must_close_text(FILE *stream);

#define NEW(type) ((type *)must_alloc(1, sizeof(type)))

// A growable array. All zeros is empty; free `items` when done. Adding may move the items.
#define ARRAY(type)                                                                                \
  struct {                                                                                         \
    __typeof__(type) *items;                                                                       \
    size_t count, capacity;                                                                        \
  }

#define ARRAY_RESERVE(array, wanted)                                                               \
  ((array).items = array_reserve((array).items, &(array).capacity, wanted, sizeof *(array).items))

#define ARRAY_ADD(array, ...)                                                                      \
  do {                                                                                             \
    ARRAY_RESERVE(array, (array).count + 1);                                                       \
    (array).items[(array).count] = (__VA_ARGS__);                                                  \
    (array).count++;                                                                               \
  } while (0)

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define ARRAY_EACH(item, array)                                                                    \
  for (__typeof__(*(array).items) *item = (array).items;                                           \
       item != NULL && item < (array).items + (array).count; item++)
// NOLINTEND(bugprone-macro-parentheses)

__attribute__((returns_nonnull)) void *array_reserve(void *items, size_t *capacity, size_t wanted,
                                                     size_t item_size);

#endif
