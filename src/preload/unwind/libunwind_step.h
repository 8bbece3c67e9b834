// Steps by libunwind, which follows every register and expression. It reads memory through our
// accessors, so it takes no loader lock and cannot fault. Call it on the side stack only.
#ifndef PRELOAD_UNWIND_LIBUNWIND_STEP_H
#define PRELOAD_UNWIND_LIBUNWIND_STEP_H

#include "src/preload/unwind/step.h"

// `registers` holds those that the cursor does not, and moves along with it. Returns false, and
// changes neither, if libunwind cannot find the caller.
bool step_by_libunwind(struct cursor *cursor, uintptr_t registers[MACHINE_REGISTERS]);

// Makes the next step drop libunwind's cache. This one may be called on any stack.
void libunwind_forget_code(void);

#endif
