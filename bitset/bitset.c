#include "bitset/bitset.h"

#include "src/host/os/sys.h"

bool bitset_init(struct bitset *set, enum bitset_kind kind) {
  if (kind == BITSET_EXACT)
    set->exact = sys_map(sizeof *set->exact);
  return kind == BITSET_HASHED || set->exact != NULL;
}

static uint8_t bit_of(const struct bitset *set, uintptr_t address) {
  return (uint8_t)(1U << bitset_key(set, address) % 8);
}

static _Atomic uint8_t *reach(struct bitset *set, uintptr_t address) {
  if (set->exact != NULL)
    return exact_bitset_reach(set->exact, address);
  return &set->hashed.bytes[hashed_bitset_key(address) / 8];
}

bool bitset_contains(const struct bitset *set, uintptr_t address) {
  uint8_t byte = set->exact != NULL ? exact_bitset_byte(set->exact, address)
                                    : hashed_bitset_byte(&set->hashed, address);
  return byte & bit_of(set, address);
}

bool bitset_add(struct bitset *set, uintptr_t address) {
  _Atomic uint8_t *byte = reach(set, address);
  if (byte != NULL)
    atomic_fetch_or_explicit(byte, bit_of(set, address), memory_order_relaxed);
  return byte != NULL;
}

void bitset_remove(struct bitset *set, uintptr_t address) {
  if (bitset_contains(set, address))
    atomic_fetch_and_explicit(reach(set, address), (uint8_t)~bit_of(set, address),
                              memory_order_relaxed);
}
