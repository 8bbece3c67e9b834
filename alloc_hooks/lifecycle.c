// The library starts on its first allocation or in its constructor, whichever comes first, and
// never tears down: the host may allocate after the last destructor.
#include <errno.h>

#include "alloc_hooks/exec_hooks.h"
#include "alloc_hooks/hook.h"
#include "alloc_hooks/next_system.h"
#include "alloc_hooks/patch_plan.h"
#include "alloc_hooks/python_hooks.h"
#include "src/preload/os/startup.h"

static _Atomic bool claimed, started;

bool hooks_came_late(void) {
  const struct link_map *module = loaded_elf_self()->l_prev;
  while (module != NULL && loaded_elf_symbol(module, "gnu_get_libc_version") == NULL)
    module = module->l_prev;
  return module != NULL;
}

void hooks_start(void) {
  // Pairs with the release below. Threads that race here find the same definitions.
  if (LIKELY(atomic_load_explicit(&started, memory_order_acquire)))
    return;
  int saved_errno = errno;
  next_allocator_find();
  next_system_find();
  if (!atomic_exchange(&claimed, true)) {
    // Patches are written only if a collector is named, and must precede the first new thread.
    bool wanted = !hooks_came_late() && startup_variable("HEAPPROF_SOCKET") != NULL;
    const struct patch_plan *plan = wanted ? patch_plan_apply() : NULL;
    tracker_start(!hooks_came_late(), wanted ? plan->hello_flags : 0,
                  !wanted || plan->sees_mappings);
    thread_hooks_start();
  }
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
