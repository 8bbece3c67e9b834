// Runs call frame instructions, following the CFA and only a few registers at a time.
// Safe inside malloc, on any input.
#ifndef PRELOAD_UNWIND_CFI_H
#define PRELOAD_UNWIND_CFI_H

#include "src/preload/unwind/eh_frame.h"
#include "src/preload/unwind/rule.h"

enum place_kind {
  PLACE_UNCHANGED,
  PLACE_UNDEFINED,
  PLACE_AT_CFA,        // stored at CFA + offset
  PLACE_AT_FP,         // stored at FP + offset
  PLACE_FROM_CFA,      // equal to CFA + offset
  PLACE_FROM_REGISTER, // equal to the register `base` + offset
  PLACE_EXPRESSION,    // equal to the expression at `offset` from the entry's own instructions
  PLACE_AT_EXPRESSION, // stored where that expression says
  PLACE_UNKNOWN,
};

// Where a value of the caller's is to be found.
struct place {
  uint8_t kind; // enum place_kind
  uint8_t base;
  int32_t offset;
};

// Finds the places of the CFA and of the register `number` at `pc`, which `entry` covers.
bool cfi_place_at(const struct eh_entry *entry, uintptr_t pc, unsigned number, struct place *cfa,
                  struct place *place);

// The rule that holds at `pc`, which `entry` covers. Corrupt instructions give RULE_NONE.
struct rule cfi_rule_at(const struct eh_entry *entry, uintptr_t pc);

// Copies the entry's own instructions, with no-ops for those that say that the return address is
// signed. `copy` has room for them all.
void cfi_copy_without_signing(const struct eh_entry *entry, uint8_t *copy);

#endif
