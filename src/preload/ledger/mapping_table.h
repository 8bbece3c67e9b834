// The recorded mappings and thread stacks of this process: ranges of addresses that do not overlap.
// Safe inside malloc. The caller holds the tracker's lock, unless noted. Pointers last until the
// next change.
#ifndef PRELOAD_LEDGER_MAPPING_TABLE_H
#define PRELOAD_LEDGER_MAPPING_TABLE_H

#include <stdatomic.h>

#include "src/common/basics.h"

// The caller may change all but the range in place.
struct mapping {
  uintptr_t start, end;
  uint64_t time;
  uint32_t stack;  // 0 for jemalloc's own mapping, which the collector does not hear of
  uint32_t weight; // how many like it this one stands for
  uint8_t kind;    // enum wire_mapping_kind
  bool claimed;    // a thread that is detached or being joined, whose stack goes when it ends
};

// All zeros is empty.
struct mapping_table {
  _Atomic(struct mapping_pool *) pool;
  _Atomic uint32_t version; // odd during a change
};

// False only if no mapping overlaps the range. Needs no lock.
bool mapping_table_may_overlap(const struct mapping_table *table, uintptr_t start, uintptr_t end);

// The lowest mapping that ends above `address`, or NULL.
struct mapping *mapping_table_next(const struct mapping_table *table, uintptr_t address);

// The mapping that holds `address`, or NULL.
struct mapping *mapping_table_find(const struct mapping_table *table, uintptr_t address);

// Its range must be free and not empty. Returns false if memory is short.
bool mapping_table_add(struct mapping_table *table, const struct mapping *mapping);

// Removes a part of `mapping`, or all of it. Returns false if memory is too short to split it, and
// then the part above `end` is gone too.
bool mapping_table_cut(struct mapping_table *table, struct mapping *mapping, uintptr_t start,
                       uintptr_t end);

// For a child that was forked in the middle of a change.
void mapping_table_repair(struct mapping_table *table);

#endif
