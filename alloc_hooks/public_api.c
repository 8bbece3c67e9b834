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

// For a wrapper around an allocator, whose reports would count each block twice if the hooks see
// that allocator already. `probe` allocates and frees one block of the size that it is given.
EXPORT bool heapprof_sees_allocator(void (*probe)(void *context, size_t size), void *context);

bool heapprof_sees_allocator(void (*probe)(void *context, size_t size), void *context) {
  enum { PROBE_SIZE = 1000, FAR_OFF = 1 << 30 };
  hooks_start();
  uint64_t saved = tracker_sampler.countdown, used = 0;
  for (int round = 0; round < 2; round++) { // an allocator may call another while it starts
    tracker_sampler.countdown = FAR_OFF;
    probe(context, PROBE_SIZE);
    used = FAR_OFF - tracker_sampler.countdown;
  }
  tracker_sampler.countdown = saved;
  return used >= PROBE_SIZE;
}
