#include "bitset/bitset.h"

#include "src/preload/os/fork_order.h"

void bitset_init(struct bitset *set, enum bitset_kind kind) {
  set->kind = kind;
}

static uint8_t bit_of(uint64_t key) {
  return (uint8_t)(1U << key % 8);
}

// NULL if no address near this one has been added.
static _Atomic uint8_t *find_exact(const struct bitset *set, uintptr_t address) {
  const _Atomic uint8_t *leaf = exact_bitset_leaf(&set->exact, address);
  return leaf == NULL ? NULL : (_Atomic uint8_t *)&leaf[exact_bitset_byte_index(address)];
}

bool bitset_contains(const struct bitset *set, uintptr_t address) {
  uint64_t key = bitset_key(set, address);
  const _Atomic uint8_t *byte =
      set->kind == BITSET_EXACT ? find_exact(set, address) : &set->hashed.bytes[key / 8];
  return byte != NULL && (atomic_load_explicit(byte, memory_order_relaxed) >> key % 8 & 1);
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
__attribute__((noinline)) static bool add_exact(struct bitset *set, uintptr_t address) {
  _Atomic uint8_t *byte = find_exact(set, address);
  if (byte == NULL && (byte = exact_bitset_reach(&set->exact, address)) == NULL)
    return false;
  uint8_t bit = bit_of(exact_bitset_key(address));
  count_exact_bit(set, address, 1);
  order_for_fork();
  if (atomic_fetch_or_explicit(byte, bit, memory_order_relaxed) & bit)
    count_exact_bit(set, address, -1);
  return true;
}

__attribute__((noinline)) static void remove_exact(struct bitset *set, uintptr_t address) {
  _Atomic uint8_t *byte = find_exact(set, address);
  uint8_t bit = bit_of(exact_bitset_key(address));
  if (byte == NULL || !(atomic_fetch_and_explicit(byte, (uint8_t)~bit, memory_order_relaxed) & bit))
    return;
  order_for_fork();
  count_exact_bit(set, address, -1);
}

bool bitset_add(struct bitset *set, uintptr_t address) {
  if (set->kind == BITSET_EXACT)
    return add_exact(set, address);
  uint64_t key = hashed_bitset_key(address);
  atomic_fetch_or_explicit(&set->hashed.bytes[key / 8], bit_of(key), memory_order_relaxed);
  return true;
}

void bitset_remove(struct bitset *set, uintptr_t address) {
  uint64_t key = hashed_bitset_key(address);
  if (set->kind == BITSET_EXACT)
    remove_exact(set, address);
  else
    atomic_fetch_and_explicit(&set->hashed.bytes[key / 8], (uint8_t)~bit_of(key),
                              memory_order_relaxed);
}
