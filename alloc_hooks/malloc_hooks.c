// The C library's allocation functions. Unsampled, malloc adds 4 instructions and free 7.
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "alloc_hooks/hook.h"

EXPORT void free_sized(void *block, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

// SIZE_MAX on overflow, which no allocator can grant.
static size_t product(size_t count, size_t size) {
  size_t bytes;
  return UNLIKELY(__builtin_mul_overflow(count, size, &bytes)) ? SIZE_MAX : bytes;
}

OUT_OF_LINE static void *malloc_due(size_t size, const void *caller) {
  bool sampled = hooks_decide(size);
  return record_if(sampled, next.malloc(size), size, caller, WIRE_ENTRY_MALLOC);
}

EXPORT void *malloc(size_t size) {
  if (tracker_is_due(size))
    return malloc_due(size, CALLER);
  return next.malloc(size);
}

OUT_OF_LINE static void free_marked(void *block) {
  tracker_remove(block);
  next.free(block);
}

EXPORT void free(void *block) {
  if (tracker_may_hold(block))
    free_marked(block);
  else
    next.free(block);
}

OUT_OF_LINE static void *calloc_due(size_t count, size_t size, const void *caller) {
  bool sampled = hooks_decide(product(count, size));
  return record_if(sampled, next.calloc(count, size), count * size, caller, WIRE_ENTRY_CALLOC);
}

EXPORT void *calloc(size_t count, size_t size) {
  // If the product wraps, the call fails, and using up some of the countdown biases nothing.
  if (tracker_is_due(count * size))
    return calloc_due(count, size, CALLER);
  return next.calloc(count, size);
}

OUT_OF_LINE static void *resize_slowly(void *old, size_t size, bool due, const void *caller,
                                       enum wire_entry entry) {
  bool sampled = due && hooks_decide(size);
  struct ledger_entry sample;
  bool was_sampled = tracker_begin_resize(old, &sample);
  void *block = next.realloc(old, size);
  if (was_sampled) // NULL for a size of 0 means that the block was freed
    tracker_end_resize(&sample, block == NULL && size != 0);
  return record_if(sampled, block, size, caller, entry);
}

// A macro, so that the fast path does not fetch the return address.
#define RESIZE(old, size, entry)                                                                   \
  (tracker_is_due(size)    ? resize_slowly(old, size, true, CALLER, entry)                         \
   : tracker_may_hold(old) ? resize_slowly(old, size, false, CALLER, entry)                        \
                           : stay_on_stack(next.realloc(old, size)))

EXPORT void *realloc(void *old, size_t size) {
  return RESIZE(old, size, WIRE_ENTRY_REALLOC);
}

EXPORT void *reallocarray(void *old, size_t count, size_t size) {
  size_t bytes = product(count, size);
  if (bytes == SIZE_MAX) {
    errno = ENOMEM;
    return NULL;
  }
  hooks_start();
  if (UNLIKELY(next.realloc_ahead != NULL))
    return next.realloc_ahead(old, bytes);
  return RESIZE(old, bytes, WIRE_ENTRY_REALLOCARRAY);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
  bool sampled = is_sampled(size);
  int error = next.posix_memalign(block, alignment, size);
  record_if(sampled, error == 0 ? *block : NULL, size, CALLER, WIRE_ENTRY_POSIX_MEMALIGN);
  return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
  bool sampled = is_sampled(size);
  return record_if(sampled, next.aligned_alloc(alignment, size), size, CALLER,
                   WIRE_ENTRY_ALIGNED_ALLOC);
}

EXPORT void *memalign(size_t alignment, size_t size) {
  bool sampled = is_sampled(size);
  return record_if(sampled, next.memalign(alignment, size), size, CALLER, WIRE_ENTRY_MEMALIGN);
}

EXPORT void *valloc(size_t size) {
  bool sampled = is_sampled(size);
  return record_if(sampled, next.valloc(size), size, CALLER, WIRE_ENTRY_VALLOC);
}

EXPORT void *pvalloc(size_t size) {
  size_t whole_pages = round_up(size, getauxval(AT_PAGESZ));
  bool sampled = is_sampled(whole_pages);
  return record_if(sampled, next.pvalloc(size), whole_pages, CALLER, WIRE_ENTRY_PVALLOC);
}

EXPORT void free_sized(void *block, size_t size) {
  forget(block);
  if (next.free_sized != NULL)
    next.free_sized(block, size);
  else
    next.hosts_free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
  forget(block);
  if (next.free_aligned_sized != NULL)
    next.free_aligned_sized(block, alignment, size);
  else
    next.hosts_free(block);
}
