// The names of the allocation functions that a stack record can give as its entry.
#ifndef COMMON_ENTRY_NAMES_H
#define COMMON_ENTRY_NAMES_H

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

// NULL if the entry is unknown, also to this release.
static inline const char *entry_name(unsigned entry) {
  static const char *const names[] = {
      [WIRE_ENTRY_MALLOC] = "malloc",
      [WIRE_ENTRY_CALLOC] = "calloc",
      [WIRE_ENTRY_REALLOC] = "realloc",
      [WIRE_ENTRY_REALLOCARRAY] = "reallocarray",
      [WIRE_ENTRY_POSIX_MEMALIGN] = "posix_memalign",
      [WIRE_ENTRY_ALIGNED_ALLOC] = "aligned_alloc",
      [WIRE_ENTRY_MEMALIGN] = "memalign",
      [WIRE_ENTRY_VALLOC] = "valloc",
      [WIRE_ENTRY_PVALLOC] = "pvalloc",
      [WIRE_ENTRY_NEW] = "operator new",
      [WIRE_ENTRY_NEW_ARRAY] = "operator new[]",
      [WIRE_ENTRY_MALLOCX] = "mallocx",
      [WIRE_ENTRY_RALLOCX] = "rallocx",
      [WIRE_ENTRY_XALLOCX] = "xallocx",
      [WIRE_ENTRY_POOL] = "heapprof_pool_alloc",
      [WIRE_ENTRY_PYTHON_OBJECT] = "PyObject_Malloc",
  };
  return entry < COUNT_OF(names) ? names[entry] : NULL;
}

#endif
