#include "bitset/exact.h"

#include "src/preload/os/sys.h"

static void *reach_below(void *_Atomic *entry, size_t size) {
  void *installed = atomic_load_explicit(entry, memory_order_relaxed);
  if (installed != NULL)
    return installed;
  void *fresh = sys_map(size);
  if (fresh == NULL || atomic_compare_exchange_strong_explicit(
                           entry, &installed, fresh, memory_order_relaxed, memory_order_relaxed))
    return fresh;
  sys_unmap(fresh, size);
  return installed;
}

_Atomic uint8_t *exact_bitset_reach(struct exact_bitset *top, uintptr_t address) {
  void *_Atomic *middle =
      reach_below(&top->middles[exact_bitset_middle_index(address)], EXACT_LEAVES * sizeof *middle);
  if (middle == NULL)
    return NULL;
  _Atomic uint8_t *leaf = reach_below(&middle[exact_bitset_leaf_index(address)], EXACT_LEAF_BYTES);
  return leaf == NULL ? NULL : &leaf[exact_bitset_byte_index(address)];
}
