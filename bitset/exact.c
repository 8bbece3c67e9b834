#include "bitset/exact.h"

#include "src/host/os/sys.h"

static void *reach_below(struct exact_bitset *table, uintptr_t index, size_t size) {
  void *installed = exact_bitset_below(table, index);
  if (installed != NULL)
    return installed;
  void *fresh = sys_map(size);
  if (fresh == NULL || atomic_compare_exchange_strong_explicit(
                           &table->below[index % EXACT_TABLE_ENTRIES], &installed, fresh,
                           memory_order_relaxed, memory_order_relaxed))
    return fresh;
  sys_unmap(fresh, size);
  return installed;
}

_Atomic uint8_t *exact_bitset_reach(struct exact_bitset *top, uintptr_t address) {
  struct exact_bitset *middle = reach_below(top, address >> EXACT_MIDDLE_SHIFT, sizeof *middle);
  if (middle == NULL)
    return NULL;
  _Atomic uint8_t *leaf = reach_below(middle, address >> EXACT_LEAF_SHIFT, EXACT_LEAF_BYTES);
  return leaf == NULL ? NULL : &leaf[(address >> EXACT_BYTE_SHIFT) % EXACT_LEAF_BYTES];
}
