// The patches that bring to our hooks the calls which the loader does not bind to them: those of
// an allocator or an mmap in the executable or ahead of this library. Safe inside malloc.
#ifndef ALLOC_HOOKS_PATCH_PLAN_H
#define ALLOC_HOOKS_PATCH_PLAN_H

#include "src/common/patch.h"

struct patch_plan {
  struct patch patches[MOST_PATCHES];
  size_t count, allocator_patches; // those come first
  bool is_written;                 // by the library itself, for good
  bool sees_mappings;
  uint32_t hello_flags; // which allocator it is, and whether its blocks will be seen
};

// Writes the stubs, but not the jumps. Later calls return the same plan. If the library
// `came_late`, by dlopen, the plan covers the C library's mappings and threads too.
const struct patch_plan *patch_plan_make(bool came_late);

// Plans and patches, at start-up.
const struct patch_plan *patch_plan_apply(void);

// Whether this return address is in code that maps memory for a patched allocator.
bool patch_plan_is_allocators(const void *caller);

#endif
