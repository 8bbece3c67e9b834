// C++ new and delete. Each form goes to the next definition of the same form, and nothing is held
// across that call, which may throw.
#include <stdlib.h>

#include "alloc_hooks/hook.h"

// Reached only through a weak reference that was bound before we could withdraw the export.
static void *new_without_runtime(size_t size, size_t alignment) {
  void *block = alignment == 0 ? next.malloc(size) : next.memalign(alignment, size);
  if (block == NULL)
    abort();
  return block;
}

OUT_OF_LINE static void *new_due(size_t size, uintptr_t second, uintptr_t third,
                                 const struct next_operator *form, bool aligned,
                                 const void *caller) {
  bool sampled = hooks_decide(size);
  if (form->forwarded != NULL) // only now found
    return form->forwarded(size, second, third);
  void *block = form->counted != NULL ? form->counted(size, second, third)
                                      : new_without_runtime(size, aligned ? second : 0);
  bool is_array = (form - next.operators) % 2 == 1;
  return record_if(sampled, block, size, caller, is_array ? WIRE_ENTRY_NEW_ARRAY : WIRE_ENTRY_NEW);
}

OUT_OF_LINE static void *new_unresolved(size_t size, uintptr_t second, uintptr_t third,
                                        const struct next_operator *form, bool aligned,
                                        const void *caller) {
  if (tracker_is_due(size))
    return new_due(size, second, third, form, aligned, caller);
  return stay_on_stack(new_without_runtime(size, aligned ? second : 0));
}

OUT_OF_LINE static void *delete_slowly(uintptr_t block, uintptr_t second, uintptr_t third,
                                       const struct next_operator *form) {
  hooks_start();
  if (form->forwarded != NULL)
    return form->forwarded(block, second, third);
  tracker_remove((void *)block);
  if (form->counted != NULL)
    return form->counted(block, second, third);
  next.free((void *)block);
  return NULL;
}

#define DEFINE_NEW(name, aligned)                                                                  \
  EXPORT operator_function name;                                                                   \
  void *name(uintptr_t size, uintptr_t second, uintptr_t third) {                                  \
    const struct next_operator *form = &next.operators[OPERATOR##name];                            \
    if (form->forwarded != NULL)                                                                   \
      return form->forwarded(size, second, third);                                                 \
    if (UNLIKELY(form->counted == NULL))                                                           \
      return new_unresolved(size, second, third, form, aligned, CALLER);                           \
    if (tracker_is_due(size))                                                                      \
      return new_due(size, second, third, form, aligned, CALLER);                                  \
    return stay_on_stack(form->counted(size, second, third));                                      \
  }

#define DEFINE_PLAIN_NEW(name) DEFINE_NEW(name, false)
#define DEFINE_ALIGNED_NEW(name) DEFINE_NEW(name, true)

#define DEFINE_DELETE(name)                                                                        \
  EXPORT operator_function name;                                                                   \
  void *name(uintptr_t block, uintptr_t second, uintptr_t third) {                                 \
    const struct next_operator *form = &next.operators[OPERATOR##name];                            \
    if (form->forwarded != NULL)                                                                   \
      return form->forwarded(block, second, third);                                                \
    if (UNLIKELY(form->counted == NULL) || tracker_may_hold((void *)block))                        \
      return delete_slowly(block, second, third, form);                                            \
    return form->counted(block, second, third);                                                    \
  }

EACH_PLAIN_NEW(DEFINE_PLAIN_NEW)
EACH_ALIGNED_NEW(DEFINE_ALIGNED_NEW)
EACH_DELETE(DEFINE_DELETE)
