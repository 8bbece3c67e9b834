// The names of the script functions that stacks refer to, each kept as its wire record. They are
// copies, since code objects die. Safe inside malloc, from any thread, and at any instant of a
// fork: there is no lock, and two threads that race merely give one function two ids.
#ifndef PRELOAD_PYTHON_FUNCTION_TABLE_H
#define PRELOAD_PYTHON_FUNCTION_TABLE_H

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

// Followed in memory by its wire_function.
struct function_entry {
  struct function_entry *next; // in its bucket
  uint32_t sent_in;            // the replay in which it was last sent; under the lock
};

// `texts` is the name and then the file, each with its NUL. Returns 0 once the table is full.
uint32_t function_table_intern(const char *texts, size_t size);

// `id` is not 0, and came from function_table_intern.
struct function_entry *function_table_get(uint32_t id);

static inline struct wire_function *function_record(struct function_entry *entry) {
  return (struct wire_function *)(entry + 1);
}

#endif
