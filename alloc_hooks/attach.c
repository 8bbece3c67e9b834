// The library's side of `heapprof attach`. This runs on one of the host's threads, stopped where it
// holds none of the C library's locks, so it may allocate. The tracer preserves errno.
#include "alloc_hooks/hook.h"
#include "alloc_hooks/next_system.h"
#include "alloc_hooks/patch_plan.h"
#include "alloc_hooks/python_hooks.h"
#include "src/common/attach_request.h"
#include "src/preload/tracker/attachment.h"

EXPORT void heapprof_attach_v1(struct attach_request *request);

static bool needs_patches_in_vain(const struct patch_plan *plan) {
  return (plan->hello_flags & WIRE_HELLO_OWN_ALLOCATOR) && plan->allocator_patches == 0;
}

// Runs under the loader's lock on its list of modules, so that none is unloaded meanwhile.
static int start_with_modules_held(__attribute__((unused)) struct dl_phdr_info *module,
                                   __attribute__((unused)) size_t size, void *context) {
  struct attach_request *request = context;
  struct settings settings;
  settings_read_list(&settings, request->settings);
  settings.command = request->command;
  settings.name = request->name;
  const struct patch_plan *plan = patch_plan_make(hooks_came_late());
  request->hello_flags = plan->hello_flags;
  if (plan->is_written) {
    request->result = attachment_connect(&settings, &request->far_end);
  } else if (hooks_came_late() && needs_patches_in_vain(plan)) {
    request->result = ATTACH_CANNOT_PATCH;
  } else {
    settings.mappings &= plan->sees_mappings;
    request->hello_flags |= WIRE_HELLO_ATTACHED;
    request->result = attachment_start(&settings, request->hello_flags, &request->far_end);
    request->patches = (uintptr_t)plan->patches;
    request->patch_count = (uint32_t)plan->count;
    request->sampler_offset =
        (int32_t)((char *)&tracker_sampler - (char *)__builtin_thread_pointer());
    request->sampler_size = sizeof tracker_sampler;
  }
  return 1;
}

static void start(struct attach_request *request) {
  __typeof__(dl_iterate_phdr) *hold_modules = first_definition("dl_iterate_phdr");
  hold_modules(start_with_modules_held, request);
  if (request->result != ATTACH_DONE || !(request->hello_flags & WIRE_HELLO_ATTACHED))
    return;
  tracker_finish_start();
  thread_hooks_start();
  python_hooks_install();
  next_system_survey_allocator();
}

void heapprof_attach_v1(struct attach_request *request) {
  hooks_start();
  attachment_close_far_end(); // an earlier tracer may have been killed before it asked
  if (request->action == ATTACH_START)
    start(request);
  else if (request->action == ATTACH_STOP)
    attachment_stop();
}
