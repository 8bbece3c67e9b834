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
  if (form->forwarded != NULL)
    return form->forwarded(size, second, third);
  void *block = form->counted != NULL ? form->counted(size, second, third)
                                      : new_without_runtime(size, aligned ? second : 0);
  bool is_array = (form - next.operators) % 2 == 1;
  return record_if(sampled, block, size, caller, is_array ? WIRE_ENTRY_NEW_ARRAY : WIRE_ENTRY_NEW);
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

// A block that is forwarded to malloc uses up the countdown twice. That biases nothing, since the
// distances between samples have no memory.
#define DEFINE_NEW(name, aligned)                                                                  \
  static void *slow##name(uintptr_t size, uintptr_t second, uintptr_t third) {                     \
    operator_function *counted = next.operators[OPERATOR##name].counted;                           \
    return stay_on_stack(counted != NULL ? counted(size, second, third)                            \
                                         : new_without_runtime(size, (aligned) ? second : 0));     \
  }                                                                                                \
  EXPORT operator_function name;                                                                   \
  void *name(uintptr_t size, uintptr_t second, uintptr_t third) {                                  \
    if (tracker_is_due(size))                                                                      \
      return new_due(size, second, third, &next.operators[OPERATOR##name], aligned, CALLER);       \
    return operator_targets[OPERATOR##name](size, second, third);                                  \
  }

#define DEFINE_PLAIN_NEW(name) DEFINE_NEW(name, false)
#define DEFINE_ALIGNED_NEW(name) DEFINE_NEW(name, true)

#define DEFINE_DELETE(name)                                                                        \
  OUT_OF_LINE static void *slow##name(uintptr_t block, uintptr_t second, uintptr_t third) {        \
    return delete_slowly(block, second, third, &next.operators[OPERATOR##name]);                   \
  }                                                                                                \
  EXPORT operator_function name;                                                                   \
  void *name(uintptr_t block, uintptr_t second, uintptr_t third) {                                 \
    if (tracker_may_hold((void *)block))                                                           \
      return slow##name(block, second, third);                                                     \
    return operator_targets[OPERATOR##name](block, second, third);                                 \
  }

EACH_PLAIN_NEW(DEFINE_PLAIN_NEW)
EACH_ALIGNED_NEW(DEFINE_ALIGNED_NEW)
EACH_DELETE(DEFINE_DELETE)

#define FIRST_TARGET(name) slow##name,
operator_function *operator_targets[OPERATOR_COUNT] = {EACH_OPERATOR(FIRST_TARGET)};
