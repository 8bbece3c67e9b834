// The distinct stacks of this process, each kept as the record that defines it on the wire.
// Stacks that no live sample or mapping uses are dropped as the table fills, and their ids are used
// again. Safe inside malloc. The caller holds the tracker's lock. Pointers last until the next
// addition.
#ifndef PRELOAD_LEDGER_STACK_TABLE_H
#define PRELOAD_LEDGER_STACK_TABLE_H

#include "include/heapprof_wire.h"
#include "src/preload/ledger/ledger.h"
#include "src/preload/ledger/mapping_table.h"

// A stack as walked.
struct stack_key {
  const uint64_t *frames;
  size_t depth;
  enum wire_stack_end end;
  const char *thread; // WIRE_NAME_SIZE bytes
  enum wire_entry entry;
  size_t hole_at;
};

// Followed in memory by its wire_stack.
struct stack_entry {
  uint64_t hash;
  uint32_t unloads_seen; // how many modules had been unloaded when its module ids were checked
  uint32_t sent_in;      // the number of the replay in which it was last sent
  bool outdated;         // other code now has its addresses, so look-ups pass over it
  bool in_use;           // set while unused stacks are being dropped
  uint8_t walks;         // how often a walk has found it, modulo 256
};

// With `ledger` and `keep_at_least` set, and the rest zero, this is an empty table.
struct stack_table {
  const struct ledger *ledger;
  const struct mapping_table *mappings; // may be NULL
  size_t keep_at_least;                 // no stack is dropped while there are fewer
  size_t pins;                          // nor while a realloc or a new thread holds an id
  uint32_t rebuilds;                    // an id keeps its meaning until this changes
  struct stack_pool *pool;
};

uint64_t stack_key_hash(const struct stack_key *key);

struct stack_entry *stack_table_find(const struct stack_table *table, const struct stack_key *key,
                                     uint64_t hash);

// `modules` has an id for each frame. NULL if memory is short.
struct stack_entry *stack_table_add(struct stack_table *table, const struct stack_key *key,
                                    uint64_t hash, const uint16_t *modules);

struct stack_entry *stack_table_get(const struct stack_table *table, uint32_t id);

static inline struct wire_stack *stack_record(struct stack_entry *entry) {
  return (struct wire_stack *)(entry + 1);
}

static inline uint16_t *stack_modules(struct stack_entry *entry) {
  return (uint16_t *)(stack_record(entry)->frames + stack_record(entry)->depth);
}

#endif
