// Reading a mapped file faults if someone truncates it, and libdw trusts what it has checked once,
// although the file may have been overwritten since. Neither may end the collector, or leave it
// waiting for a lock.
#ifndef SYMBOLS_FAULT_GUARD_H
#define SYMBOLS_FAULT_GUARD_H

#include "src/common/basics.h"

enum fault {
  FAULT_NONE,
  // It read past the end of a mapped file, was given zeros, and ran to its end.
  FAULT_READ_ZEROS,
  // It was abandoned after an invalid memory access. Any libdw or libelf object that it used may
  // still be locked, so none may be used again, not even to free it.
  FAULT_CUT_SHORT,
};

// Calls `work`. Faults elsewhere are handled as they were before, and so is one inside malloc:
// its lock is shared with all other code, and its heap must be corrupt.
enum fault fault_guard_run(void (*work)(void *), void *context);

// Passes the result of an inner fault_guard_run on to the one around it, which it may cut short.
void fault_guard_pass_on(enum fault fault);

#endif
