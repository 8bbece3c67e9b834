// The library's side of include/heapprof.h.
#include "alloc_hooks/hook.h"
#include "include/heapprof.h"
#include "include/heapprof_wire.h"

// A pool's first block often has the address of the malloc'd chunk that holds it, so pool blocks
// are tracked under addresses that no allocator returns.
static void *pool_key(const void *block) {
  return block == NULL ? NULL : (void *)((uintptr_t)block ^ WIRE_POOL_BIT);
}

static void pool_alloc(const void *block, size_t size) {
  forget(pool_key(block)); // an arena may be reset without reporting each block
  record_if(is_sampled(size), pool_key(block), size, CALLER, WIRE_ENTRY_POOL);
}

static void pool_free(const void *block) {
  forget(pool_key(block));
}

EXPORT const struct heapprof_api heapprof_api_v1 = {
    .pool_alloc = pool_alloc,
    .pool_free = pool_free,
    .pause = tracker_pause,
    .resume = tracker_resume,
};
