// Hooks for an entry point of any shape, for calls that the loader does not bind to our exports.
// Each entry has an original of its own, since a process may use several allocators.
#ifndef ALLOC_HOOKS_ENTRY_HOOKS_H
#define ALLOC_HOOKS_ENTRY_HOOKS_H

#include "alloc_hooks/entry_shapes.h"

// No entry takes more than five words, or returns more than one.
#define ENTRY_PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e
#define ENTRY_ARGUMENTS a, b, c, d, e

struct entry {
  void *(*original)(ENTRY_PARAMETERS);
  const struct entry_shape *shape;
};

// Must be reached by a jump, so that its return address is the host's.
typedef void *entry_hook(ENTRY_PARAMETERS, const struct entry *entry);

entry_hook *entry_hook_for(const struct entry_shape *shape);

// For a basic entry whose stub has already found the block due.
entry_hook entry_hook_when_due;

#endif
