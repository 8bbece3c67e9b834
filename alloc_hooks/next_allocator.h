// The definitions that the host would have called without us. Safe inside malloc.
#ifndef ALLOC_HOOKS_NEXT_ALLOCATOR_H
#define ALLOC_HOOKS_NEXT_ALLOCATOR_H

#include "alloc_hooks/operators.h"
#include "src/preload/os/sys.h"

// Every form of new and delete takes at most three words, so one type can forward them all.
typedef void *operator_function(uintptr_t, uintptr_t, uintptr_t);

// One of the two is set. An allocator's own operators are counted by our hooks. Any others, such as
// libstdc++'s, are only forwarded to: their blocks are counted when they call malloc.
struct next_operator {
  operator_function *forwarded, *counted;
};

struct next_allocator {
  void *(*malloc)(size_t);
  void (*free)(void *); // the only one that may be called before next_allocator_find
  void *(*calloc)(size_t, size_t);
  void *(*realloc)(void *, size_t);
  int (*posix_memalign)(void **, size_t, size_t);
  void *(*aligned_alloc)(size_t, size_t);
  void *(*memalign)(size_t, size_t);
  void *(*valloc)(size_t);
  void *(*pvalloc)(size_t);
  size_t (*malloc_usable_size)(void *);
  // For the hooks that a program still reaches when its own allocator is ahead of this library:
  void (*hosts_free)(void *);
  void *(*realloc_ahead)(void *, size_t); // NULL if there is none
  // NULL where the allocator lacks them:
  void (*free_sized)(void *, size_t);
  void (*free_aligned_sized)(void *, size_t, size_t);
  void *(*mallocx)(size_t, int);
  void *(*rallocx)(void *, size_t, int);
  size_t (*xallocx)(void *, size_t, size_t, int);
  void (*dallocx)(void *, int);
  void (*sdallocx)(void *, size_t, int);
  struct next_operator operators[OPERATOR_COUNT];
};

extern INTERNAL struct next_allocator next;

// Where each operator jumps when it has nothing to record: the next definition, where that is safe.
extern INTERNAL operator_function *operator_targets[OPERATOR_COUNT];

void next_allocator_find(void);

// Only for libc's functions, so that the search ends before any module that may be unloaded.
void *first_definition(const char *name);

// Whether the executable, or a library ahead of this one, has a malloc of its own.
bool next_allocator_is_bypassed(void);

#endif
