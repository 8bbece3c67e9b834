// Evaluates the DWARF expressions of unwind tables. Safe inside malloc, on any input.
#ifndef PRELOAD_UNWIND_EXPRESSION_H
#define PRELOAD_UNWIND_EXPRESSION_H

#include "src/preload/unwind/machine.h"
#include "src/preload/unwind/stack_memory.h"

// What an expression may read.
struct frame_state {
  uintptr_t registers[MACHINE_REGISTERS];
  struct stack_window stack;
};

// Begins with `*value` on the stack, and leaves the result there. Returns false if the expression
// is damaged, does not end, or reads what cannot be read.
bool expression_evaluate(struct dwarf_reader code, struct frame_state *frame, uintptr_t *value);

#endif
