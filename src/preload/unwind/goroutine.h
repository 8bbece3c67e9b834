// Follows a call from Go into C back across the switch of stacks. Safe inside malloc, whatever the
// stack holds.
#ifndef PRELOAD_UNWIND_GOROUTINE_H
#define PRELOAD_UNWIND_GOROUTINE_H

#include "src/preload/unwind/step.h"

// If the cursor is in runtime.asmcgocall, moves it to a caller on the goroutine's stack, from
// which frame pointers lead on. Otherwise returns false and changes nothing.
bool step_to_goroutine(struct cursor *cursor);

#endif
