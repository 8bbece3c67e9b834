// The library starts on its first allocation or in its constructor, whichever comes first, and
// never tears down: the host may allocate after the last destructor.
#include <errno.h>

#include "alloc_hooks/exec_hooks.h"
#include "alloc_hooks/hook.h"
#include "alloc_hooks/next_system.h"
#include "alloc_hooks/python_hooks.h"
#include "include/heapprof_wire.h"

static _Atomic bool started;

void hooks_start(void) {
  // Pairs with the release below. Threads that race here find the same definitions.
  if (LIKELY(atomic_load_explicit(&started, memory_order_acquire)))
    return;
  int saved_errno = errno;
  next_allocator_find();
  next_system_find();
  tracker_start(next_system_find_allocator() |
                (next_allocator_is_bypassed() ? WIRE_HELLO_OWN_ALLOCATOR : 0));
  thread_hooks_start();
  atomic_store_explicit(&started, true, memory_order_release);
  errno = saved_errno;
}

bool hooks_decide(size_t size) {
  hooks_start();
  return tracker_decide(size);
}

__attribute__((constructor)) static void construct(void) {
  int saved_errno = errno;
  hooks_start();
  if (tracker_finish_start()) {
    exec_hooks_install();
    python_hooks_install();
  }
  next_system_survey_allocator();
  errno = saved_errno;
}

__attribute__((destructor)) static void note_exit(void) {
  tracker_note_exit();
}
