// What is known about an address found on a stack. Safe inside malloc, for any value.
#ifndef PRELOAD_UNWIND_CODE_H
#define PRELOAD_UNWIND_CODE_H

#include "src/preload/unwind/eh_frame.h"
#include "src/preload/unwind/rule.h"

// The parts of a module that bear on one of its addresses. All are readable, or else empty.
struct code_module {
  struct span text;    // the segment around the address
  struct span header;  // from .eh_frame_hdr to the end of its segment
  struct span entries; // the segment around .eh_frame; empty if there is no usable table
  struct eh_index index;
};

// Returns false unless `pc` is in an executable segment of a loaded module.
bool code_find_module(uintptr_t pc, struct code_module *module);

// Finds the rule for the frame at `pc`: a return address minus one, unless `interrupted`. Returns
// whether the address is proven to be what it should be: in a module, and at the end of a call.
bool code_find_rule(uintptr_t pc, bool interrupted, struct rule *rule);

// The same for a return address that may not be recorded. It caches nothing, since the cache is
// cleared only for modules that have been in a recorded stack.
bool code_peek_rule(uintptr_t pc, struct rule *rule);

// These ask the kernel whether the code can be read, so they suit code outside any module.
bool code_ends_call(uintptr_t pc);
bool code_is_signal_trampoline(uintptr_t address);
bool code_is_bare_return(uintptr_t address);

// Learns where coroutines made by makecontext end. Not safe inside malloc.
void code_find_context_end(void);

// Whether that is where `pc`, a return address minus one, leads.
bool code_is_context_end(uintptr_t pc);

#endif
