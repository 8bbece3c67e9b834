// The stack of an allocation, as the profile shows it. Safe inside malloc.
#ifndef PRELOAD_TRACKER_CALL_STACK_H
#define PRELOAD_TRACKER_CALL_STACK_H

#include "src/preload/tracker/recorder.h"

// Marks a hook that counts no block, so that those allocated below it are the host's own.
#define PASS_THROUGH __attribute__((section("pass_through")))

// Marks a hook around a patched entry. That allocator may be in the executable, so all that is
// allocated below such a hook is taken for part of its block.
#define AROUND_ENTRY __attribute__((section("around_entry")))

struct call_stack {
  struct stack_key key; // its `thread` and `entry` are left to the caller
  // The allocator called one of our hooks while serving another, which counts the block itself.
  bool is_nested;
  // The inner half has room for our own frames, and the outer half for a step of the hole.
  uint64_t buffer[RECORDER_MAX_DEPTH + 2 * UNWIND_HOLE_STEP];
};

// Marks code of the allocator that may call our hooks, but has no unwind table to lead a walk to
// the outer hook. Only for start-up.
void call_stack_note_allocator(uintptr_t start, size_t size);

// `caller` is the return address of the hook. Our own frames are left out.
void call_stack_capture(struct call_stack *stack, const void *caller);

#endif
