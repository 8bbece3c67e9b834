#include "bitset/bitset.h"

void bitset_init(struct bitset *set, enum bitset_kind kind) {
  set->multiplier = kind == BITSET_HASHED ? HASHED_MULTIPLIER : 0;
}

static uint8_t bit_of(const struct bitset *set, uintptr_t address) {
  return (uint8_t)(1U << bitset_key(set, address) % 8);
}

// NULL if no address near this one has been added.
static _Atomic uint8_t *find(const struct bitset *set, uintptr_t address) {
  if (set->multiplier != 0)
    return (_Atomic uint8_t *)&set->hashed.bytes[bitset_key(set, address) / 8];
  const _Atomic uint8_t *leaf = exact_bitset_leaf(&set->exact, address);
  return leaf == NULL ? NULL : (_Atomic uint8_t *)&leaf[exact_bitset_byte_index(address)];
}

bool bitset_contains(const struct bitset *set, uintptr_t address) {
  const _Atomic uint8_t *byte = find(set, address);
  return byte != NULL && (atomic_load_explicit(byte, memory_order_relaxed) & bit_of(set, address));
}

bool bitset_add(struct bitset *set, uintptr_t address) {
  _Atomic uint8_t *byte = find(set, address);
  if (byte == NULL && (byte = exact_bitset_reach(&set->exact, address)) == NULL)
    return false;
  atomic_fetch_or_explicit(byte, bit_of(set, address), memory_order_relaxed);
  return true;
}

void bitset_remove(struct bitset *set, uintptr_t address) {
  _Atomic uint8_t *byte = find(set, address);
  if (byte != NULL)
    atomic_fetch_and_explicit(byte, (uint8_t)~bit_of(set, address), memory_order_relaxed);
}
