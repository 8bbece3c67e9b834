// Marks the addresses of sampled blocks, so that free can pass over all others with one load.
// Lock-free and safe inside malloc, from any thread.
//
// Addresses with equal keys share a bit, so a set bit is only a hint. The ledger holds the truth,
// and clears a bit only when no live sample has its key.
//
// Relaxed accesses suffice. A bit is set before malloc returns, and whatever hands the block to the
// thread that frees it orders the two.
#ifndef BITSET_BITSET_H
#define BITSET_BITSET_H

#include "bitset/exact.h"
#include "bitset/hashed.h"
#include "src/preload/os/arch.h"

enum bitset_kind { BITSET_HASHED, BITSET_EXACT };

// All zeros is an empty exact bitset. The part that is not in use stays zero, and is never written.
struct bitset {
  struct exact_bitset exact;
  struct hashed_bitset hashed;
  uint64_t multiplier; // 0 unless the set is hashed
};

// Call before the first addition.
void bitset_init(struct bitset *set, enum bitset_kind kind);

// The quick test. It reads eight bits at once, so it may also be true for a neighbour.
static inline bool bitset_may_contain(const struct bitset *set, uintptr_t address) {
  // Index 0 stands in for a test of the kind, which would cost a load and a comparison more.
  uint64_t index = address * set->multiplier;
  __asm__("" : "+r"(set)); // or the compiler loads the address of each part on its own
  if (LIKELY(arch_shift_down(&index, HASHED_BYTE_SHIFT)))
    return arch_byte_is_set(&set->hashed.bytes[index]);
  const _Atomic uint8_t *leaf = exact_bitset_leaf(&set->exact, address);
  if (LIKELY(leaf != NULL))
    return arch_byte_is_set(&leaf[exact_bitset_byte_index(address)]);
  return arch_byte_is_set(&set->hashed.bytes[0]);
}

static inline uint64_t bitset_key(const struct bitset *set, uintptr_t address) {
  return set->multiplier == 0 ? exact_bitset_key(address) : hashed_bitset_key(address);
}

bool bitset_contains(const struct bitset *set, uintptr_t address);

// Returns false if memory is short.
bool bitset_add(struct bitset *set, uintptr_t address);

void bitset_remove(struct bitset *set, uintptr_t address);

#endif
