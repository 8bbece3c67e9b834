// Reads stacks without ever faulting. Safe inside malloc, from any thread.
#ifndef PRELOAD_UNWIND_STACK_MEMORY_H
#define PRELOAD_UNWIND_STACK_MEMORY_H

#include "src/preload/unwind/eh_frame.h"

// Memory known to be readable. It lasts for one walk, since a coroutine's stack may be unmapped.
struct stack_window {
  struct span readable;
  bool reaches_top; // of the stack that the thread started on
};

// Learns where stacks are. Without it, every page of a walk is probed.
void stack_memory_configure(void);

// The top of the stack that this thread started on, or 0 if `sp` is on another, as in a coroutine.
uintptr_t stack_top_above(uintptr_t sp);

// The window around the running thread's stack pointer. Makes no system call.
struct stack_window stack_window_at(uintptr_t sp);

// Returns false if the word is unreadable. Outside the window, it asks the kernel, and moves the
// window there.
bool stack_read(struct stack_window *window, uintptr_t address, uintptr_t *value);

// Whether this is the stack pointer with which the process began.
bool stack_is_at_process_entry(uintptr_t sp);

static inline uintptr_t load_word(uintptr_t address) {
  uintptr_t value;
  memcpy(&value, (const void *)address, sizeof value);
  return value;
}

#endif
