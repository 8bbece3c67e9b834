// A trail lists the words of the stack that decided the outcome of a walk. A walk from the same
// origin, with those words unchanged and no module unloaded, gives the same frames; and checking
// the words costs a fifth as much as walking. Safe inside malloc, on the caller's own stack.
#ifndef PRELOAD_UNWIND_TRAIL_H
#define PRELOAD_UNWIND_TRAIL_H

#include "src/preload/unwind/stack_memory.h"

enum { TRAIL_MOST_WORDS = 96 };

// The registers in the frame at which a walk begins.
struct origin {
  uintptr_t return_address, sp, fp;
};

// The origin in the caller of the function that uses this.
#define ORIGIN_IN_CALLER()                                                                         \
  ((struct origin){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),       \
                   load_word((uintptr_t)__builtin_frame_address(0))})

struct trail {
  struct origin origin;
  bool needs_fp; // of the origin: in most code that register holds other data
  uint16_t count;
  uintptr_t end;                      // of the highest word
  uint16_t offsets[TRAIL_MOST_WORDS]; // in words, from the origin's stack pointer
  uintptr_t values[TRAIL_MOST_WORDS];
};

// Retraces a walk that gave `frames`, which may lack the first few. Returns false, and leaves an
// unusable trail, unless cached rules lead through exactly those frames to the thread's root.
bool trail_record(struct trail *trail, const struct origin *origin, const uint64_t *frames,
                  size_t depth);

// Whether a walk from `origin` would now give the frames that the trail was recorded for.
bool trail_holds(const struct trail *trail, const struct origin *origin);

#endif
