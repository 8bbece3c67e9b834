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

// Each index ends at bit 32 or is 16 bits wide, so that extracting it takes no mask.
enum {
  EXACT_BYTE_SHIFT = 6,
  EXACT_LEAF_SHIFT = 22,
  EXACT_MIDDLE_SHIFT = 32,
  EXACT_ADDRESS_BITS = 48,
  EXACT_LEAF_BYTES = 1 << (EXACT_LEAF_SHIFT - EXACT_BYTE_SHIFT),
  EXACT_LEAVES = 1 << (EXACT_MIDDLE_SHIFT - EXACT_LEAF_SHIFT), // of one middle table
  EXACT_MIDDLES = 1 << (EXACT_ADDRESS_BITS - EXACT_MIDDLE_SHIFT),
};

// The top table.
struct exact_bitset {
  void *_Atomic middles[EXACT_MIDDLES];
};

static inline uint64_t exact_bitset_key(uintptr_t address) {
  return address % (UINT64_C(1) << EXACT_ADDRESS_BITS) / 8;
}

static inline size_t exact_bitset_middle_index(uintptr_t address) {
  return (address >> EXACT_MIDDLE_SHIFT) % EXACT_MIDDLES;
}

static inline size_t exact_bitset_leaf_index(uintptr_t address) {
  return (uint32_t)address >> EXACT_LEAF_SHIFT;
}

static inline size_t exact_bitset_byte_index(uintptr_t address) {
  return (address >> EXACT_BYTE_SHIFT) % EXACT_LEAF_BYTES;
}

// The leaf that covers the address, or NULL if there is none yet.
static inline const _Atomic uint8_t *exact_bitset_leaf(const struct exact_bitset *top,
                                                       uintptr_t address) {
  void *const _Atomic *middle =
      atomic_load_explicit(top->middles + exact_bitset_middle_index(address), memory_order_relaxed);
  if (middle == NULL)
    return NULL;
  return atomic_load_explicit(&middle[exact_bitset_leaf_index(address)], memory_order_relaxed);
}

// The byte that holds the address's bit, with its tables installed. NULL if memory is short.
_Atomic uint8_t *exact_bitset_reach(struct exact_bitset *top, uintptr_t address);

#endif
