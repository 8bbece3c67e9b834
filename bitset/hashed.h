// The default bitset: one fixed table of 2^23 bits.
#ifndef BITSET_HASHED_H
#define BITSET_HASHED_H

#include <stdatomic.h>

#include "src/common/basics.h"
#include "src/common/hash.h"

enum { HASHED_KEY_BITS = 23, HASHED_BYTE_SHIFT = 64 - HASHED_KEY_BITS + 3 };

struct hashed_bitset {
  _Alignas(64) _Atomic uint8_t bytes[1 << (HASHED_KEY_BITS - 3)];
};

// A key is the address times 0.618/8, modulo the table's size. The small slope keeps neighbouring
// blocks in one cache line; its irrationality spreads blocks that lie a power of two apart.
// The multiplier ends in 16 zeros, so that bits above 47 do not count, as in the exact bitset.
#define HASHED_MULTIPLIER ((HASH_GOLDEN >> (HASHED_KEY_BITS + 3 + 16) | 1) << 16)

static inline uint64_t hashed_bitset_key(uintptr_t address) {
  return address * HASHED_MULTIPLIER >> (64 - HASHED_KEY_BITS);
}

#endif
