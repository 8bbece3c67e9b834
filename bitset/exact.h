// The exact bitset: one bit for each 8 bytes of a 48-bit address space, in three levels whose
// tables appear on demand and are never freed. Only addresses that differ above bit 47 (tags,
// 52-bit spaces) or below bit 3 (blocks of a pool) share a bit.
//
// Table pointers are loaded relaxed: a table is fresh zero pages, so there is no content whose
// publication a reader could overtake.
#ifndef BITSET_EXACT_H
#define BITSET_EXACT_H

#include <stdatomic.h>

#include "src/common/basics.h"

enum {
  EXACT_BYTE_SHIFT = 6,
  EXACT_LEAF_SHIFT = 22,
  EXACT_MIDDLE_SHIFT = 35,
  EXACT_ADDRESS_BITS = 48,
  EXACT_LEAF_BYTES = 1 << (EXACT_LEAF_SHIFT - EXACT_BYTE_SHIFT),
  EXACT_TABLE_ENTRIES = 1 << (EXACT_MIDDLE_SHIFT - EXACT_LEAF_SHIFT),
};
_Static_assert(EXACT_TABLE_ENTRIES == 1 << (EXACT_ADDRESS_BITS - EXACT_MIDDLE_SHIFT),
               "the top and middle tables have one shape");

// The top table, and each middle one.
struct exact_bitset {
  void *_Atomic below[EXACT_TABLE_ENTRIES];
};

static inline uint64_t exact_bitset_key(uintptr_t address) {
  return address % (UINT64_C(1) << EXACT_ADDRESS_BITS) / 8;
}

static inline void *exact_bitset_below(const struct exact_bitset *table, uintptr_t index) {
  return atomic_load_explicit(&table->below[index % EXACT_TABLE_ENTRIES], memory_order_relaxed);
}

static inline uint8_t exact_bitset_byte(const struct exact_bitset *top, uintptr_t address) {
  const struct exact_bitset *middle = exact_bitset_below(top, address >> EXACT_MIDDLE_SHIFT);
  if (middle == NULL)
    return 0;
  const _Atomic uint8_t *leaf = exact_bitset_below(middle, address >> EXACT_LEAF_SHIFT);
  if (leaf == NULL)
    return 0;
  size_t index = (address >> EXACT_BYTE_SHIFT) % EXACT_LEAF_BYTES;
  return atomic_load_explicit(&leaf[index], memory_order_relaxed);
}

// The byte that holds the address's bit, with its tables installed. NULL if memory is short.
_Atomic uint8_t *exact_bitset_reach(struct exact_bitset *top, uintptr_t address);

#endif
