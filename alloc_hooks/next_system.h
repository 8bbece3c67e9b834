// The functions on mappings and threads that the host would have called without us. Safe inside
// malloc.
#ifndef ALLOC_HOOKS_NEXT_SYSTEM_H
#define ALLOC_HOOKS_NEXT_SYSTEM_H

#include <pthread.h>
#include <sys/mman.h>
#include <threads.h>

#include "include/heapprof_wire.h"
#include "src/preload/os/loaded_elf.h"
#include "src/preload/os/sys.h"

// The library exports a hook under each of these names.
#define EACH_SYSTEM_HOOK(X) EACH_MAPPING_HOOK(X) EACH_THREAD_HOOK(X)
#define EACH_MAPPING_HOOK(X) X(mmap) X(mmap64) X(munmap) X(mremap)
#define EACH_THREAD_HOOK(X)                                                                        \
  X(pthread_create)                                                                                \
  X(pthread_join)                                                                                  \
  X(pthread_tryjoin_np)                                                                            \
  X(pthread_timedjoin_np)                                                                          \
  X(pthread_clockjoin_np)                                                                          \
  X(pthread_detach)                                                                                \
  X(thrd_create)                                                                                   \
  X(thrd_join)                                                                                     \
  X(thrd_detach)

// These are only called. Before glibc 2.34 most are in libpthread, which may not be loaded.
#define EACH_THREAD_HELPER(X)                                                                      \
  X(pthread_key_create)                                                                            \
  X(pthread_setspecific)                                                                           \
  X(pthread_getattr_default_np)                                                                    \
  X(pthread_attr_destroy) X(pthread_attr_getstack) X(pthread_attr_getdetachstate)

#define DECLARE_NEXT(name) __typeof__(name) *(name);

struct system_hook {
  const char *name;
  void **next; // its member of next_system
};

#define SYSTEM_HOOK(name) {#name, (void **)&next_system.name},

// NULL where no loaded module has the function.
struct next_system {
  EACH_SYSTEM_HOOK(DECLARE_NEXT)
  EACH_THREAD_HELPER(DECLARE_NEXT)
  enum wire_allocator allocator;
  uintptr_t allocator_start, allocator_end; // the allocator's library, unless that is libc
};

extern INTERNAL struct next_system next_system;

// Fills in what is still NULL.
void next_system_find(void);

// Whether the hook of this name records something new, rather than the end of something.
bool next_system_hook_adds(const char *name);

// The allocator that a module exports, if any.
enum wire_allocator next_system_allocator_in(const struct link_map *module);

// Finds the allocator that serves the host's malloc, and returns its kind as hello flags.
uint32_t next_system_find_allocator(void);

// Lets the tracker ask the allocator how full its pages are. Not safe inside malloc.
void next_system_survey_allocator(void);

// Call when the tracker has started.
void thread_hooks_start(void);

#endif
