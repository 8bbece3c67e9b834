/* heapprof's optional interface, for C and C++. There is nothing to link: each call does nothing
 * unless libheapprof.so is preloaded. All are safe from any thread. The first call in each source
 * file uses dlsym, so it may allocate and it resets dlerror. */
#ifndef HEAPPROF_H
#define HEAPPROF_H

#include <dlfcn.h>
#include <stddef.h>

/* The library exports this as `heapprof_api_v1`. Use the functions below. */
struct heapprof_api {
  void (*pool_alloc)(const void *block, size_t size);
  void (*pool_free)(const void *block);
  void (*pause)(void);
  void (*resume)(void);
};

#ifdef __cplusplus
#define HEAPPROF_NULL nullptr
#define HEAPPROF_API_CAST(pointer) static_cast<const struct heapprof_api *>(pointer)
#else
#define HEAPPROF_NULL NULL
#define HEAPPROF_API_CAST(pointer) (pointer)
#endif

/* Inlined even without optimization, so that a block's leaf frame is the caller's. */
#define HEAPPROF_INLINE static __inline__ __attribute__((__always_inline__, __artificial__))

static __inline__ const struct heapprof_api *heapprof_find_api(void) {
  static const struct heapprof_api *api;
  static int searched;
  if (!__atomic_load_n(&searched, __ATOMIC_ACQUIRE)) {
    void *found = dlsym(HEAPPROF_NULL /* RTLD_DEFAULT */, "heapprof_api_v1");
    if (!found)
      dlerror();
    __atomic_store_n(&api, HEAPPROF_API_CAST(found), __ATOMIC_RELAXED);
    __atomic_store_n(&searched, 1, __ATOMIC_RELEASE);
  }
  return __atomic_load_n(&api, __ATOMIC_RELAXED);
}

/* Reports a block that a pool or arena hands out. It is sampled like one from malloc. If the pool
 * itself came from malloc, allocate it while paused, or its bytes count twice. */
HEAPPROF_INLINE void heapprof_pool_alloc(const void *block, size_t size) {
  const struct heapprof_api *api = heapprof_find_api();
  if (api)
    api->pool_alloc(block, size);
  __asm__ __volatile__(""); /* no tail call: the caller stays on the stack */
}

/* Reports that a block is back in its pool. Call before the pool can hand it out again. */
HEAPPROF_INLINE void heapprof_pool_free(const void *block) {
  const struct heapprof_api *api = heapprof_find_api();
  if (api)
    api->pool_free(block);
}

/* Stops sampling new blocks, in every thread, until a matching resume. Frees still count. */
HEAPPROF_INLINE void heapprof_pause(void) {
  const struct heapprof_api *api = heapprof_find_api();
  if (api)
    api->pause();
}

HEAPPROF_INLINE void heapprof_resume(void) {
  const struct heapprof_api *api = heapprof_find_api();
  if (api)
    api->resume();
}

#endif
