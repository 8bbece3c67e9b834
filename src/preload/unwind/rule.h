// How to get from a frame to its caller's. The CFA is the stack pointer before the call.
#ifndef PRELOAD_UNWIND_RULE_H
#define PRELOAD_UNWIND_RULE_H

#include "src/common/basics.h"

enum rule_kind {
  RULE_FROM_SP,   // CFA = SP + offset
  RULE_FROM_FP,   // CFA = FP + offset
  RULE_REALIGNED, // the CFA is stored at FP - offset, and the caller's FP at FP
  RULE_SIGNAL,    // the trampoline to which a signal handler returns
  RULE_OUTERMOST, // there is no caller
  RULE_COMPLEX,   // the table needs registers or expressions that only a full step follows
  RULE_NONE,      // no table covers the address
};

// Slots are distances below the CFA, or 0 for a value that is still in its register.
struct rule {
  enum rule_kind kind;
  uint32_t offset;
  uint32_t return_slot;
  uint32_t fp_slot;
};

// The caller's frame pointer and then the return address, to which a frame pointer points.
enum { FRAME_RECORD_SIZE = 2 * sizeof(uintptr_t) };

#endif
