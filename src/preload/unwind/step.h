// Moves from one frame to its caller's. Safe inside malloc, whatever the stack holds.
#ifndef PRELOAD_UNWIND_STEP_H
#define PRELOAD_UNWIND_STEP_H

#include "src/preload/unwind/machine.h"
#include "src/preload/unwind/rule.h"
#include "src/preload/unwind/stack_memory.h"

struct cursor {
  uintptr_t pc; // a return address minus one, unless `interrupted`
  uintptr_t sp, fp;
  uintptr_t signal_frame; // where the other registers are, while `interrupted`
  bool interrupted;
  bool sp_is_lower_bound; // after a frame that had no table
  struct stack_window stack;
};

// Each returns false, and leaves the cursor in its frame, if the caller cannot be found.
bool step_by_rule(struct cursor *cursor, struct rule rule);
bool step_by_frame_pointer(struct cursor *cursor);

// Gathers all registers of the cursor's frame: from the cursor, its signal frame, or else `others`.
bool cursor_registers(struct cursor *cursor, const uintptr_t *others, uintptr_t *registers);

// Moves to the frame that a call will return to.
static inline void cursor_return(struct cursor *cursor, uintptr_t return_address, uintptr_t sp,
                                 uintptr_t fp) {
  cursor->pc = machine_strip_signature(return_address) - 1;
  cursor->sp = sp;
  cursor->fp = fp;
  cursor->interrupted = cursor->sp_is_lower_bound = false;
}

#endif
