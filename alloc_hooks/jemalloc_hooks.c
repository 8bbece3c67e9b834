// jemalloc's own interface. Some libraries call these whenever a weak reference to them is bound,
// which our exports make true, so each also works on an allocator that lacks it.
#include <string.h>

#include "alloc_hooks/hook.h"

EXPORT void *mallocx(size_t size, int flags);
EXPORT void *rallocx(void *old, size_t size, int flags);
EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags);
EXPORT void dallocx(void *block, int flags);
EXPORT void sdallocx(void *block, size_t size, int flags);

enum { FLAG_LOG_ALIGNMENT = 0x3f, FLAG_ZERO = 0x40 };

static void *imitate_mallocx(size_t size, int flags) {
  void *block = next.memalign((size_t)1 << (flags & FLAG_LOG_ALIGNMENT), size);
  if (block != NULL && (flags & FLAG_ZERO))
    memset(block, 0, next.malloc_usable_size(block));
  return block;
}

static void *imitate_rallocx(void *old, size_t size, int flags) {
  void *block = imitate_mallocx(size, flags);
  if (block != NULL) {
    memcpy(block, old, min_u64(size, next.malloc_usable_size(old)));
    next.free(old);
  }
  return block;
}

void *mallocx(size_t size, int flags) {
  bool sampled = is_sampled(size);
  void *block = (next.mallocx != NULL ? next.mallocx : imitate_mallocx)(size, flags);
  return record_if(sampled, block, size, CALLER, WIRE_ENTRY_MALLOCX);
}

void *rallocx(void *old, size_t size, int flags) {
  bool sampled = is_sampled(size);
  struct ledger_entry sample;
  bool was_sampled = tracker_may_hold(old) && tracker_begin_resize(old, &sample);
  void *block = (next.rallocx != NULL ? next.rallocx : imitate_rallocx)(old, size, flags);
  if (was_sampled)
    tracker_end_resize(&sample, block == NULL);
  return record_if(sampled, block, size, CALLER, WIRE_ENTRY_RALLOCX);
}

// Resizes in place, and returns the size that the block then has. No other thread can take the
// address meanwhile, so the old sample may end afterwards.
size_t xallocx(void *block, size_t size, size_t extra, int flags) {
  hooks_start();
  if (next.xallocx == NULL)
    return next.malloc_usable_size(block);
  size_t granted = next.xallocx(block, size, extra, flags);
  if (granted >= size) {
    size_t held = extra == 0 ? size : granted;
    forget(block);
    record_if(is_sampled(held), block, held, CALLER, WIRE_ENTRY_XALLOCX);
  }
  return granted;
}

void dallocx(void *block, int flags) {
  forget(block);
  if (next.dallocx != NULL)
    next.dallocx(block, flags);
  else
    next.hosts_free(block);
}

void sdallocx(void *block, size_t size, int flags) {
  forget(block);
  if (next.sdallocx != NULL)
    next.sdallocx(block, size, flags);
  else
    next.hosts_free(block);
}
