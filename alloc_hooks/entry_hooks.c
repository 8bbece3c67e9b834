#include "alloc_hooks/entry_hooks.h"

#include "alloc_hooks/hook.h"
#include "src/preload/tracker/call_stack.h"

// SIZE_MAX on overflow, which no allocator can grant.
static size_t size_of(const struct entry_shape *shape, const uintptr_t *arguments) {
  size_t count = shape->count == NO_ARGUMENT ? 1 : arguments[shape->count], bytes;
  return __builtin_mul_overflow(count, arguments[shape->size], &bytes) ? SIZE_MAX : bytes;
}

AROUND_ENTRY OUT_OF_LINE void *entry_hook_when_due(ENTRY_PARAMETERS, const struct entry *entry) {
  bool sampled = hooks_decide(a);
  return record_if(sampled, entry->original(ENTRY_ARGUMENTS), a, CALLER, entry->shape->reported_as);
}

// For entries whose first argument is the size, such as operator new. It skips size_of for speed.
AROUND_ENTRY static void *allocate_first_argument(ENTRY_PARAMETERS, const struct entry *entry) {
  if (tracker_is_due(a))
    return entry_hook_when_due(ENTRY_ARGUMENTS, entry);
  return stay_on_stack(entry->original(ENTRY_ARGUMENTS));
}

AROUND_ENTRY static void *allocate(ENTRY_PARAMETERS, const struct entry *entry) {
  const struct entry_shape *shape = entry->shape;
  size_t size = size_of(shape, (uintptr_t[]){a, b, c});
  bool sampled = is_sampled(size);
  void *result = entry->original(ENTRY_ARGUMENTS), *block = result;
  if (shape->action == ENTRY_ALLOCATES_TO_POINTER)
    block = (int)(intptr_t)result == 0 ? *(void **)a : NULL;
  record_if(sampled, block, size, CALLER, shape->reported_as);
  return result;
}

AROUND_ENTRY static void *resize(ENTRY_PARAMETERS, const struct entry *entry) {
  const struct entry_shape *shape = entry->shape;
  size_t size = size_of(shape, (uintptr_t[]){a, b, c});
  bool sampled = is_sampled(size);
  struct ledger_entry sample;
  bool was_sampled = tracker_may_hold((void *)a) && tracker_begin_resize((void *)a, &sample);
  void *block = entry->original(ENTRY_ARGUMENTS);
  if (was_sampled)
    tracker_end_resize(&sample, block == NULL && size != 0 && shape->action == ENTRY_RESIZES);
  return record_if(sampled, block, size, CALLER, shape->reported_as);
}

// The arguments are the block, the size that it needs, and what more it could use.
AROUND_ENTRY static void *resize_in_place(ENTRY_PARAMETERS, const struct entry *entry) {
  size_t granted = (size_t)entry->original(ENTRY_ARGUMENTS);
  if (granted >= b) {
    size_t held = c == 0 ? b : granted;
    forget((void *)a);
    record_if(is_sampled(held), (void *)a, held, CALLER, entry->shape->reported_as);
  }
  return (void *)granted;
}

static void *release(ENTRY_PARAMETERS, const struct entry *entry) {
  forget((void *)(entry->shape->block == 0 ? a : b));
  return entry->original(ENTRY_ARGUMENTS);
}

entry_hook *entry_hook_for(const struct entry_shape *shape) {
  switch ((enum entry_action)shape->action) {
  case ENTRY_ALLOCATES:
    return shape->size == 0 ? allocate_first_argument : allocate;
  case ENTRY_ALLOCATES_TO_POINTER:
    return allocate;
  case ENTRY_RESIZES:
  case ENTRY_RESIZES_OR_FREES:
    return resize;
  case ENTRY_RESIZES_IN_PLACE:
    return resize_in_place;
  case ENTRY_FREES:
    break;
  }
  return release;
}
