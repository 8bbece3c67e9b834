// Runs call frame instructions, following only the CFA, the frame pointer and the return address.
// Safe inside malloc, on any input.
#ifndef PRELOAD_UNWIND_CFI_H
#define PRELOAD_UNWIND_CFI_H

#include "src/preload/unwind/eh_frame.h"
#include "src/preload/unwind/rule.h"

// The rule that holds at `pc`, which `entry` covers. Corrupt instructions give RULE_NONE.
struct rule cfi_rule_at(const struct eh_entry *entry, uintptr_t pc);

// Copies the entry's own instructions, with no-ops for those that say that the return address is
// signed. `copy` has room for them all.
void cfi_copy_without_signing(const struct eh_entry *entry, uint8_t *copy);

#endif
