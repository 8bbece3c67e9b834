#include "alloc_hooks/entry_shapes.h"

#include "alloc_hooks/operators.h"

#define NONE NO_ARGUMENT
#define BARE false
#define PREFIXED true

#define BASIC(name, as) {name, ENTRY_ALLOCATES, WIRE_ENTRY_##as, NONE, NONE, 0, BARE, true},
#define ALLOCATES(name, as, count, size, prefix)                                                   \
  {name, ENTRY_ALLOCATES, WIRE_ENTRY_##as, NONE, count, size, prefix, false},
#define RESIZES(name, as, count, size, prefix)                                                     \
  {name, ENTRY_RESIZES, WIRE_ENTRY_##as, 0, count, size, prefix, false},
#define FREES(name, block, prefix)                                                                 \
  {name, ENTRY_FREES, WIRE_ENTRY_UNKNOWN, block, NONE, NONE, prefix, false},
#define NEW_OPERATOR(name)                                                                         \
  {#name, ENTRY_ALLOCATES, WIRE_ENTRY_NEW + OPERATOR##name % 2, NONE, NONE, 0, BARE, false},
#define DELETE_OPERATOR(name) FREES(#name, 0, BARE)

// clang-format off
const struct entry_shape entry_shapes[] = {
  BASIC("malloc", MALLOC)
  ALLOCATES("calloc", CALLOC, 0, 1, BARE)
  ALLOCATES("aligned_alloc", ALIGNED_ALLOC, NONE, 1, BARE)
  ALLOCATES("memalign", MEMALIGN, NONE, 1, BARE)
  ALLOCATES("valloc", VALLOC, NONE, 0, BARE)
  ALLOCATES("pvalloc", PVALLOC, NONE, 0, BARE)
  {"posix_memalign", ENTRY_ALLOCATES_TO_POINTER, WIRE_ENTRY_POSIX_MEMALIGN, NONE, NONE, 2, BARE, false},
  RESIZES("realloc", REALLOC, NONE, 1, BARE)
  RESIZES("reallocarray", REALLOCARRAY, 1, 2, BARE)
  {"reallocf", ENTRY_RESIZES_OR_FREES, WIRE_ENTRY_REALLOC, 0, NONE, 1, BARE, false},
  FREES("free", 0, BARE)
  FREES("cfree", 0, BARE)
  FREES("free_sized", 0, BARE)
  FREES("free_aligned_sized", 0, BARE)
  EACH_PLAIN_NEW(NEW_OPERATOR)
  EACH_ALIGNED_NEW(NEW_OPERATOR)
  EACH_DELETE(DELETE_OPERATOR)

  // jemalloc
  BASIC("mallocx", MALLOCX)
  RESIZES("rallocx", RALLOCX, NONE, 1, BARE)
  {"xallocx", ENTRY_RESIZES_IN_PLACE, WIRE_ENTRY_XALLOCX, 0, NONE, 1, BARE, false},
  FREES("dallocx", 0, BARE)
  FREES("sdallocx", 0, BARE)

  // tcmalloc. Its other names for new and delete are aliases of the operators.
  ALLOCATES("new", NEW, NONE, 0, PREFIXED)
  ALLOCATES("new_nothrow", NEW, NONE, 0, PREFIXED)
  ALLOCATES("new_aligned", NEW, NONE, 0, PREFIXED)
  ALLOCATES("new_aligned_nothrow", NEW, NONE, 0, PREFIXED)
  ALLOCATES("malloc_skip_new_handler", MALLOC, NONE, 0, PREFIXED)
  FREES("delete", 0, PREFIXED)
  FREES("delete_sized", 0, PREFIXED)

  // mimalloc
  ALLOCATES("malloc_small", MALLOC, NONE, 0, PREFIXED)
  ALLOCATES("malloc_aligned", ALIGNED_ALLOC, NONE, 0, PREFIXED)
  ALLOCATES("malloc_aligned_at", ALIGNED_ALLOC, NONE, 0, PREFIXED)
  ALLOCATES("mallocn", MALLOC, 0, 1, PREFIXED)
  ALLOCATES("new_n", NEW_ARRAY, 0, 1, PREFIXED)
  ALLOCATES("zalloc", CALLOC, NONE, 0, PREFIXED)
  ALLOCATES("zalloc_small", CALLOC, NONE, 0, PREFIXED)
  ALLOCATES("zalloc_aligned", CALLOC, NONE, 0, PREFIXED)
  ALLOCATES("zalloc_aligned_at", CALLOC, NONE, 0, PREFIXED)
  ALLOCATES("calloc_aligned", CALLOC, 0, 1, PREFIXED)
  ALLOCATES("calloc_aligned_at", CALLOC, 0, 1, PREFIXED)
  RESIZES("realloc_aligned", REALLOC, NONE, 1, PREFIXED)
  RESIZES("realloc_aligned_at", REALLOC, NONE, 1, PREFIXED)
  RESIZES("reallocn", REALLOC, 1, 2, PREFIXED)
  RESIZES("new_realloc", REALLOC, NONE, 1, PREFIXED)
  RESIZES("new_reallocn", REALLOC, 1, 2, PREFIXED)
  RESIZES("rezalloc", REALLOC, NONE, 1, PREFIXED)
  RESIZES("rezalloc_aligned", REALLOC, NONE, 1, PREFIXED)
  RESIZES("rezalloc_aligned_at", REALLOC, NONE, 1, PREFIXED)
  RESIZES("recalloc", REALLOC, 1, 2, PREFIXED)
  RESIZES("recalloc_aligned", REALLOC, 1, 2, PREFIXED)
  RESIZES("recalloc_aligned_at", REALLOC, 1, 2, PREFIXED)
  RESIZES("aligned_recalloc", REALLOC, 1, 2, PREFIXED)
  RESIZES("aligned_offset_recalloc", REALLOC, 1, 2, PREFIXED)
  FREES("free_size", 0, PREFIXED)
  FREES("free_aligned", 0, PREFIXED)
  FREES("free_size_aligned", 0, PREFIXED)
  // The blocks of a private heap are not counted, since mi_heap_destroy frees them unseen.
  FREES("heap_realloc", 1, PREFIXED)
  FREES("heap_reallocn", 1, PREFIXED)
  FREES("heap_reallocf", 1, PREFIXED)
  FREES("heap_realloc_aligned", 1, PREFIXED)
  FREES("heap_realloc_aligned_at", 1, PREFIXED)
  FREES("heap_rezalloc", 1, PREFIXED)
  FREES("heap_rezalloc_aligned", 1, PREFIXED)
  FREES("heap_recalloc", 1, PREFIXED)
};
// clang-format on

const size_t entry_shape_count = COUNT_OF(entry_shapes);
