// What the files of hooks share.
//
// An allocator may implement one entry point by calling another, through our hooks, and the block
// must count only once. So each hook that counts a block stays on the stack during the call, and a
// sample taken below such a frame is dropped. The exceptions are malloc, calloc and plain new in
// the known allocators, which end in a jump. If those call another entry point, its sample is
// dropped because its caller is the allocator.
#ifndef ALLOC_HOOKS_HOOK_H
#define ALLOC_HOOKS_HOOK_H

#include "alloc_hooks/next_allocator.h"
#include "src/preload/tracker/tracker.h"

#define EXPORT __attribute__((visibility("default")))
#define OUT_OF_LINE __attribute__((noinline))
#define CALLER __builtin_return_address(0)

// Keeps the call that gave `block` from becoming a jump.
static inline void *stay_on_stack(void *block) {
  __asm__ volatile("" : "+r"(block));
  return block;
}

// Finds the next allocator and starts the tracker. Only the first call does anything.
void hooks_start(void);

// Whether the library was loaded after libc, as by `heapprof attach`. Nothing is bound to it then.
bool hooks_came_late(void);

// The cold path of an allocation that is due. A thread's first one always comes here.
bool hooks_decide(size_t size);

static inline bool is_sampled(size_t size) {
  return tracker_is_due(size) && hooks_decide(size);
}

static inline void *record_if(bool sampled, void *block, size_t size, const void *caller,
                              enum wire_entry entry) {
  if (UNLIKELY(sampled))
    tracker_add(block, size, caller, entry);
  return stay_on_stack(block);
}

static inline void forget(const void *block) {
  if (tracker_may_hold(block))
    tracker_remove(block);
}

#endif
