// Finds the id of the current stack without a walk, if it has been seen often from the same place.
// Safe inside malloc, from any thread, without the tracker's lock.
//
// A thread claims a set of entries for as long as it uses it. One that finds the set claimed does
// without, so nothing waits, and a set that a fork or a longjmp leaves claimed only costs time.
#ifndef PRELOAD_TRACKER_STACK_CACHE_H
#define PRELOAD_TRACKER_STACK_CACHE_H

#include "src/preload/ledger/stack_table.h"
#include "src/preload/unwind/trail.h"

// The call of a hook, which is the key.
struct hook_call {
  struct origin origin;
  const void *caller;
  enum wire_entry entry;
};

// Valid only while recorder_epoch gives `epoch`, and for a thread with the stack's thread name.
struct cached_stack {
  uint32_t id, epoch;
};

// The id is 0 if there is none.
struct cached_stack stack_cache_find(const struct hook_call *call);

// `key` is what a walk gave, during the same call. Stacks that have no trail are left out.
void stack_cache_add(const struct hook_call *call, const struct stack_key *key,
                     struct cached_stack stack);

// Drops what stack_cache_find gave, because it was no longer valid.
void stack_cache_drop(const struct hook_call *call, struct cached_stack stack);

#endif
