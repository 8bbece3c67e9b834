// Reading a mapped file faults if someone truncates it, and libdw trusts what it has checked once,
// although the file may have been overwritten since. Neither may end the collector.
#ifndef SYMBOLS_FAULT_GUARD_H
#define SYMBOLS_FAULT_GUARD_H

#include "src/common/basics.h"

// Calls `work`. Returns false if SIGBUS or SIGSEGV cut it short, after which what it was working on
// is fit only to be freed. Faults elsewhere are handled as they were before.
bool fault_guard_run(void (*work)(void *), void *context);

#endif
