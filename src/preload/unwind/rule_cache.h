// Rules by return address. Safe inside malloc, from any thread, and across fork.
//
// An entry is one word: the address XORed with a packed rule. The rule takes the bits of the
// address that are known anyway: the low ones, which chose the set, and the unused top 16. XORing
// with the address sought gives the rule back, or leaves bits set in between. Since an entry is
// whole by itself, there is nothing to lock or to order, and a race can only lose an entry.
//
//   63      48 47          13 12    3      2      1  0
//   offset / 8   0 on a hit   slot / 8  FP saved  kind
#ifndef PRELOAD_UNWIND_RULE_CACHE_H
#define PRELOAD_UNWIND_RULE_CACHE_H

#include "src/preload/os/sys.h"
#include "src/preload/unwind/machine.h"
#include "src/preload/unwind/rule.h"

enum { RULE_CACHE_SETS = 1 << 13, RULE_CACHE_WAYS = 3, PACKED_OFFSET_SHIFT = 45 };

#define PACKED_KIND UINT64_C(3)
#define PACKED_FP_SAVED UINT64_C(4)
#define PACKED_SLOT ((uint64_t)RULE_CACHE_SETS - 8)
#define PACKED_MISS ((UINT64_C(1) << 48) - RULE_CACHE_SETS)

// Each way is a table of its own, so that later ones take memory only as the first fills up.
extern INTERNAL _Atomic uint64_t rule_cache[RULE_CACHE_WAYS][RULE_CACHE_SETS];

// Remembers the rule at `pc`, if it can be packed.
void rule_cache_add(uintptr_t pc, struct rule rule);
bool rule_cache_find(uintptr_t pc, struct rule *rule);
void rule_cache_clear(void);

// Drops the low bits that all return addresses share. A stray word that differs there must miss.
static inline uint64_t rule_cache_key(uintptr_t pc) {
  uint64_t misalignment = (pc + 1) % (1 << MACHINE_CODE_SHIFT);
  return pc >> MACHINE_CODE_SHIFT ^ misalignment << (48 - MACHINE_CODE_SHIFT);
}

// The packed rule in one way. It is a miss if it has PACKED_MISS bits, or if its offset is zero,
// which is how an empty entry looks to a very small address.
static inline uint64_t rule_cache_peek(unsigned way, uintptr_t pc) {
  uint64_t key = rule_cache_key(pc);
  return atomic_load_explicit(&rule_cache[way][key % RULE_CACHE_SETS], memory_order_relaxed) ^ key;
}

// Later ways are then empty too, and need not be paged in.
static inline bool rule_cache_is_empty(uint64_t packed, uintptr_t pc) {
  return packed == rule_cache_key(pc);
}

static inline uint64_t packed_offset(uint64_t packed) {
  return packed >> PACKED_OFFSET_SHIFT;
}

// Where calls fix the return address's slot, the packed slot is the frame pointer's. Elsewhere it
// is the return address's, and a saved frame pointer lies just below.
static inline uint64_t packed_return_slot(uint64_t packed) {
  return MACHINE_RETURN_SLOT != 0 ? MACHINE_RETURN_SLOT : packed & PACKED_SLOT;
}

static inline uint64_t packed_fp_slot(uint64_t packed) {
  if (MACHINE_RETURN_SLOT != 0)
    return packed & PACKED_SLOT;
  return packed & PACKED_FP_SAVED ? (packed & PACKED_SLOT) + sizeof(uintptr_t) : 0;
}

// Meaningful only for a rule that unpacks to itself.
static inline uint64_t rule_pack(struct rule rule) {
  if (rule.kind > RULE_REALIGNED)
    return (uint64_t)rule.kind * 8 << PACKED_OFFSET_SHIFT | PACKED_KIND;
  uint64_t slot = MACHINE_RETURN_SLOT != 0 ? rule.fp_slot : rule.return_slot;
  return (uint64_t)(rule.offset / 8 * 8) << PACKED_OFFSET_SHIFT | (slot & PACKED_SLOT) |
         (rule.fp_slot != 0 ? PACKED_FP_SAVED : 0) | rule.kind;
}

#endif
