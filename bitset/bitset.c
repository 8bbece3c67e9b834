#include "bitset/bitset.h"

#include "src/preload/os/fork_order.h"

void bitset_init(struct bitset *set, enum bitset_kind kind) {
  set->kind = kind;
}

static uint8_t bit_of(const struct bitset *set, uintptr_t address) {
  return (uint8_t)(1U << bitset_key(set, address) % 8);
}

// NULL if no address near this one has been added.
static _Atomic uint8_t *find(const struct bitset *set, uintptr_t address) {
  if (set->kind == BITSET_HASHED)
    return (_Atomic uint8_t *)&set->hashed.bytes[bitset_key(set, address) / 8];
  const _Atomic uint8_t *leaf = exact_bitset_leaf(&set->exact, address);
  return leaf == NULL ? NULL : (_Atomic uint8_t *)&leaf[exact_bitset_byte_index(address)];
}

bool bitset_contains(const struct bitset *set, uintptr_t address) {
  const _Atomic uint8_t *byte = find(set, address);
  return byte != NULL && (atomic_load_explicit(byte, memory_order_relaxed) & bit_of(set, address));
}

// A count that has reached its limit stays there.
static void count_in_byte(_Atomic uint8_t *byte, int change) {
  uint8_t count = atomic_load_explicit(byte, memory_order_relaxed);
  while (count != UINT8_MAX &&
         !atomic_compare_exchange_weak_explicit(byte, &count, (uint8_t)(count + change),
                                                memory_order_relaxed, memory_order_relaxed))
    continue;
}

// For all the addresses that share an exact bit, which lie in one byte or two.
static void count_exact_bit(struct bitset *set, uintptr_t address, int change) {
  uint64_t first = exact_bitset_key(address) * 8;
  size_t low = hashed_bitset_key(first) / 8, high = hashed_bitset_key(first + 7) / 8;
  count_in_byte(&set->hashed.bytes[low], change);
  if (high != low)
    count_in_byte(&set->hashed.bytes[high], change);
}

// A count rises before its bit is set and falls after, so a fork leaves it only ever too high.
bool bitset_add(struct bitset *set, uintptr_t address) {
  _Atomic uint8_t *byte = find(set, address);
  if (byte == NULL && (byte = exact_bitset_reach(&set->exact, address)) == NULL)
    return false;
  uint8_t bit = bit_of(set, address);
  if (set->kind == BITSET_EXACT)
    count_exact_bit(set, address, 1);
  order_for_fork();
  if ((atomic_fetch_or_explicit(byte, bit, memory_order_relaxed) & bit) &&
      set->kind == BITSET_EXACT)
    count_exact_bit(set, address, -1);
  return true;
}

void bitset_remove(struct bitset *set, uintptr_t address) {
  _Atomic uint8_t *byte = find(set, address);
  uint8_t bit = bit_of(set, address);
  if (byte == NULL || !(atomic_fetch_and_explicit(byte, (uint8_t)~bit, memory_order_relaxed) & bit))
    return;
  order_for_fork();
  if (set->kind == BITSET_EXACT)
    count_exact_bit(set, address, -1);
}
