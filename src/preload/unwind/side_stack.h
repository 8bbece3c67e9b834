// A stack of our own, for code that needs more than the host may have left. Safe inside malloc,
// from any thread, and in a child of fork.
#ifndef PRELOAD_UNWIND_SIDE_STACK_H
#define PRELOAD_UNWIND_SIDE_STACK_H

#include "src/common/basics.h"

// Calls `function` there, one thread at a time, with signals blocked and errno preserved. Returns
// false without calling it if there is no memory, or if a fork left an earlier call unfinished.
bool side_stack_run(void (*function)(void *), void *argument);

// Whether the calling thread is in such a function.
bool side_stack_is_current(void);

#endif
