// What the hooks on mappings and threads call. Safe inside malloc, from any thread, before
// constructors and after destructors; errno is preserved. `caller` is the hook's return address.
#ifndef PRELOAD_TRACKER_MAPPINGS_H
#define PRELOAD_TRACKER_MAPPINGS_H

#include <pthread.h>

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

// False if calls are only passed through, or HEAPPROF_MAPPINGS is off.
bool mappings_are_tracked(void);

// Call after a successful mmap. Small mappings are sampled while they come fast.
void mappings_add(const void *address, size_t size, enum wire_mapping_kind kind,
                  const void *caller);

// The same for jemalloc's own mapping. That is not reported, but tells which blocks are jemalloc's.
void mappings_add_for_jemalloc(const void *address, size_t size);

// See slab_survey_start.
void mappings_survey_slabs(void *mallctlnametomib, void *mallctlbymib);

// An unmapping is recorded after the call, when its outcome is known. By then another thread may
// have been given the same addresses, so the ticket tells which mappings are older than the call.
uint64_t mappings_begin_removal(void);

// `size` is 0 if the call failed. Returns the kind of the mapping that was at `address`, or else
// WIRE_MAPPING_PRIVATE.
enum wire_mapping_kind mappings_end_removal(uint64_t ticket, const void *address, size_t size);

// A thread that is being created.
struct new_thread {
  uint32_t stack, weight; // the stack is its creator's
  bool detached;
  _Atomic bool recorded;
};

// Call before creating a thread. If this returns true, mappings_add_thread must follow.
bool mappings_expect_thread(struct new_thread *thread, bool detached, const void *caller);

// Both the creator and the new thread call this, and the first to come records the stack. Until
// then the thread's own code has not run, so `*id` and what it points to are still there. `id` is
// NULL if the creation failed.
void mappings_add_thread(struct new_thread *thread, const pthread_t *id);

// Marks a thread as detached or being joined. The record of its stack is removed once it has ended.
void mappings_claim_thread(pthread_t id, bool claimed);

// Call from a recorded thread as it ends.
void mappings_end_thread(void);

#endif
