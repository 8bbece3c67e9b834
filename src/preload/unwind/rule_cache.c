#include "src/preload/unwind/rule_cache.h"

_Atomic uint64_t rule_cache[RULE_CACHE_WAYS][RULE_CACHE_SETS];

static struct rule unpack(uint64_t packed) {
  if ((packed & PACKED_KIND) == PACKED_KIND)
    return (struct rule){.kind = (enum rule_kind)min_u64(packed_offset(packed) / 8, RULE_NONE)};
  return (struct rule){packed & PACKED_KIND, packed_offset(packed), packed_return_slot(packed),
                       packed_fp_slot(packed)};
}

// The walker's fast loop checks only the CFA against the stack's bounds, so the slots of a cached
// RULE_FROM_SP must lie inside its frame.
static bool can_be_cached(struct rule rule) {
  uint64_t packed = rule_pack(rule);
  struct rule unpacked = unpack(packed);
  if (packed_offset(packed) == 0 || memcmp(&unpacked, &rule, sizeof rule) != 0)
    return false;
  return rule.kind != RULE_FROM_SP ||
         (rule.return_slot != 0 && max_u64(rule.return_slot, rule.fp_slot) <= rule.offset);
}

void rule_cache_add(uintptr_t pc, struct rule rule) {
  uint64_t key = rule_cache_key(pc);
  if (pc >> 48 != 0 || !can_be_cached(rule))
    return;
  // Each entry moves down a way, and the oldest drops out.
  uint64_t entry = key ^ rule_pack(rule);
  for (unsigned way = 0; way < RULE_CACHE_WAYS && entry != 0; way++)
    entry = atomic_exchange_explicit(&rule_cache[way][key % RULE_CACHE_SETS], entry,
                                     memory_order_relaxed);
}

bool rule_cache_find(uintptr_t pc, struct rule *rule) {
  for (unsigned way = 0; way < RULE_CACHE_WAYS && pc >> 48 == 0; way++) {
    uint64_t packed = rule_cache_peek(way, pc);
    if (rule_cache_is_empty(packed, pc))
      break;
    if (!(packed & PACKED_MISS)) {
      *rule = unpack(packed);
      return true;
    }
  }
  return false;
}

void rule_cache_clear(void) {
  // Entries move to later ways, so going in that order catches those that move meanwhile.
  for (unsigned way = 0; way < RULE_CACHE_WAYS; way++)
    for (_Atomic uint64_t *entry = rule_cache[way]; entry < rule_cache[way] + RULE_CACHE_SETS;
         entry++)
      if (atomic_load_explicit(entry, memory_order_relaxed) != 0)
        atomic_store_explicit(entry, 0, memory_order_relaxed);
}
