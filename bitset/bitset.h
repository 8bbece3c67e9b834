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

// All zeros is an empty hashed bitset. In an exact one, each byte of `hashed` counts the bits that
// are set for its addresses, so that both kinds have one quick test.
struct bitset {
  struct hashed_bitset hashed;
  struct exact_bitset exact;
  enum bitset_kind kind;
};

// Call while it is empty.
void bitset_init(struct bitset *set, enum bitset_kind kind);

// The quick test. It reads a whole byte, so it may also be true for a neighbour.
static inline bool bitset_may_contain(const struct bitset *set, uintptr_t address) {
  return arch_byte_is_set(&set->hashed.bytes[hashed_bitset_key(address) / 8]);
}

static inline uint64_t bitset_key(const struct bitset *set, uintptr_t address) {
  return set->kind == BITSET_EXACT ? exact_bitset_key(address) : hashed_bitset_key(address);
}

bool bitset_contains(const struct bitset *set, uintptr_t address);

// Returns false if memory is short.
bool bitset_add(struct bitset *set, uintptr_t address);

void bitset_remove(struct bitset *set, uintptr_t address);

#endif
