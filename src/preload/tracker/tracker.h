// What the hooks call. Safe inside malloc, from any thread, before constructors and after
// destructors; errno is preserved. `caller` is always the hook's return address.
#ifndef PRELOAD_TRACKER_TRACKER_H
#define PRELOAD_TRACKER_TRACKER_H

#include "include/heapprof_wire.h"
#include "src/preload/ledger/ledger.h"
#include "src/preload/os/arch.h"
#include "src/preload/os/sys.h"
#include "src/preload/sampler/sampler.h"

extern INTERNAL THREAD_LOCAL struct sampler tracker_sampler;
extern INTERNAL struct bitset tracker_bits;

// Reads the settings and connects, or else only passes calls through. Only the first call does
// anything. Unless it `sees_mappings`, all of them, it records none.
void tracker_start(bool reads_settings, uint32_t hello_flags, bool sees_mappings);

// The parts of starting that are not safe inside malloc, for the library's constructor.
// Returns false if calls are only passed through.
bool tracker_finish_start(void);

void tracker_note_exit(void);

// Call before an exec, and again if it fails. Safe in a vfork child.
void tracker_note_exec(enum wire_exec exec);

// As HEAPPROF_SOCKET gave it.
const char *tracker_socket(void);

// The fast path of an allocation. True for a thread's first block and at each sampling point; then
// tracker_decide must follow before anything that could throw.
static inline bool tracker_is_due(size_t size) {
  return UNLIKELY(arch_count_down(&tracker_sampler.countdown, size));
}

// Whether the block that was due is to be sampled. Needs tracker_start to have been called.
bool tracker_decide(size_t size);

// Records a sampled block, unless it is NULL.
void tracker_add(const void *block, size_t size, const void *caller, enum wire_entry entry);

// The fast path of a free.
static inline bool tracker_may_hold(const void *block) {
  return UNLIKELY(bitset_may_contain(&tracker_bits, (uintptr_t)block));
}

// The exact test, which may take the lock.
bool tracker_holds(const void *block);

// Ends the block's sample, if it has one. Call before the allocator can reuse the address.
void tracker_remove(const void *block);

// The same for a block about to be resized. If this returns true, tracker_end_resize must follow.
bool tracker_begin_resize(const void *block, struct ledger_entry *sample);

// If the resize `failed`, the sample comes back with its stack and age.
void tracker_end_resize(const struct ledger_entry *sample, bool failed);

// Pauses nest, and hold for every thread.
void tracker_pause(void);
void tracker_resume(void);

#endif
