// The live samples of this process, by address, and the bitset that hints at them.
// Safe inside malloc. The caller holds the tracker's lock; the bitset may be read without it.
#ifndef PRELOAD_LEDGER_LEDGER_H
#define PRELOAD_LEDGER_LEDGER_H

#include "bitset/bitset.h"

struct ledger_entry {
  uintptr_t address; // never 0
  uint64_t size, time;
  uint32_t stack;  // 0 if the block is here only for `module`
  uint16_t module; // not 0 if the block is the loader's record of a module: freeing it unloads that
  bool unsent;     // left out of the stream in the middle of a replay
};

// With `bits` set, and the rest zero, this is an empty ledger.
struct ledger {
  struct bitset *bits;
  struct ledger_table *table;
  _Atomic uintptr_t hint; // the table's address plus its order, for use without the lock
};

// Starts to load the slot of `address`, which on a large heap is in no cache. Needs no lock.
void ledger_prefetch(const struct ledger *ledger, uintptr_t address);

// Replaces any entry at the same address. Returns false if memory is short.
bool ledger_put(struct ledger *ledger, const struct ledger_entry *entry);

// Valid until the next change.
struct ledger_entry *ledger_find(const struct ledger *ledger, uintptr_t address);

// Removes the entry at `address` into `*out`. Returns false if there is none,
// which is usual: the hashed bitset gives false hits.
bool ledger_take(struct ledger *ledger, uintptr_t address, struct ledger_entry *out);

void ledger_clear(struct ledger *ledger);

size_t ledger_count(const struct ledger *ledger);

// Visits every entry, starting from a zero `*cursor`. NULL at the end.
const struct ledger_entry *ledger_next(const struct ledger *ledger, size_t *cursor);

typedef bool ledger_visitor(struct ledger_entry *entry, void *context);

// Visits a few dozen entries. From a zero `*cursor` until it is zero again, calls reach every entry
// that was there all along, whatever changes between them. If `visit` returns false, so does this,
// and the next call covers the same entries again.
bool ledger_visit_some(struct ledger *ledger, uint64_t *cursor, ledger_visitor *visit,
                       void *context);

// For a child that was forked in the middle of a change. Returns false if memory is short.
bool ledger_repair(struct ledger *ledger);

#endif
