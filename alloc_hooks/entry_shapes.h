// What each entry point of the known allocators does, and where its arguments are.
#ifndef ALLOC_HOOKS_ENTRY_SHAPES_H
#define ALLOC_HOOKS_ENTRY_SHAPES_H

#include "include/heapprof_wire.h"
#include "src/preload/os/sys.h"

enum entry_action {
  ENTRY_ALLOCATES,
  ENTRY_ALLOCATES_TO_POINTER, // as posix_memalign
  ENTRY_RESIZES,
  ENTRY_RESIZES_OR_FREES, // as reallocf
  ENTRY_RESIZES_IN_PLACE, // as xallocx
  ENTRY_FREES,
};

enum { NO_ARGUMENT = -1 };

struct entry_shape {
  char name[40]; // without the allocator's prefix
  uint8_t action;
  uint8_t reported_as; // enum wire_entry
  int8_t block, count, size;
  bool needs_prefix; // the bare name is not an allocator's
  bool is_basic;     // the known allocators build it on no other entry
};

extern INTERNAL const struct entry_shape entry_shapes[];
extern INTERNAL const size_t entry_shape_count;

#endif
