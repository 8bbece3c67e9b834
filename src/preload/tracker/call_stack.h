// The stack of an allocation, as the profile shows it. Safe inside malloc.
#ifndef PRELOAD_TRACKER_CALL_STACK_H
#define PRELOAD_TRACKER_CALL_STACK_H

#include "src/preload/tracker/recorder.h"

enum { CALL_STACK_OWN_FRAMES = 6 };

struct call_stack {
  struct stack_key key; // its `thread` is left to the caller
  // The allocator called one of our hooks while serving another, which counts the block itself.
  bool is_nested;
  uint64_t buffer[CALL_STACK_OWN_FRAMES + RECORDER_MAX_DEPTH + 1];
};

// `caller` is the return address of the hook. Our own frames are left out.
void call_stack_capture(struct call_stack *stack, const void *caller);

#endif
