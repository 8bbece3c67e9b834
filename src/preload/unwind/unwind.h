// The stack walker. Safe inside malloc, from any thread, and in a child of fork, unless noted.
#ifndef PRELOAD_UNWIND_UNWIND_H
#define PRELOAD_UNWIND_UNWIND_H

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

// The root of a stack deeper than UNWIND_MOST_LEFT_OUT is not sought, which bounds a sample's cost.
enum { UNWIND_HOLE_STEP = 16, UNWIND_MOST_LEFT_OUT = 16384 };

enum unwind_mode { UNWIND_HYBRID, UNWIND_FRAME_POINTER, UNWIND_LIBUNWIND };

// Called once, before any walk; that may be before libc's constructors have run. When `confined`,
// a walk makes no system call but mmap, munmap, mprotect, madvise and futex.
void unwind_configure(enum unwind_mode mode, bool confined);

// Does the set-up that is not safe inside malloc. Called once, from the library's constructor;
// walks may come before it.
void unwind_finish_setup(void);

// Fills `frames`, leaf first, starting in the caller, and returns how many there are. Each is an
// address inside the instruction: a return address minus one, or where a signal interrupted.
//
// With `hole_at`, a stack that does not fit keeps both ends: frames are left out at the middle of
// `frames`, UNWIND_HOLE_STEP at a time, and `*hole_at` is that position, or else 0.
size_t unwind_walk(uint64_t *frames, size_t capacity, enum wire_stack_end *end, size_t *hole_at);

// A walk that leaves no hole, and also gives the stack pointer in each frame.
size_t unwind_walk_with_bottoms(uint64_t *frames, uintptr_t *bottoms, size_t capacity,
                                enum wire_stack_end *end);

// True inside a malloc that a walk itself makes, through libunwind. It must not start another.
bool unwind_is_allocating(void);

// While set, this thread's walks do without libunwind, which may allocate. Returns the old value.
bool unwind_forbid_allocation(bool forbidden);

// Drops what was learnt about code addresses, because a module has been unloaded.
void unwind_forget_code(void);

#endif
