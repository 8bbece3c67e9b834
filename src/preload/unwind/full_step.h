// Steps by a function's unwind table, following every register that a call preserves, and
// expressions. Slow, and needs a large stack. Safe inside malloc, whatever the stack holds.
#ifndef PRELOAD_UNWIND_FULL_STEP_H
#define PRELOAD_UNWIND_FULL_STEP_H

#include "src/preload/unwind/step.h"

// `registers` holds those that the cursor does not, and moves along with it. Returns false, and
// changes neither, if the caller cannot be found.
bool step_with_all_registers(struct cursor *cursor, uintptr_t registers[MACHINE_REGISTERS]);

#endif
