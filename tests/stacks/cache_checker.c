// Linked into a copy of the library. Whenever a sample's stack comes from the cache, it walks the
// stack too, and aborts if the two differ. At exit it prints how many stacks it has compared.
#include <stdlib.h>

#include "src/preload/os/sys.h"
#include "src/preload/tracker/call_stack.h"
#include "src/preload/tracker/stack_cache.h"

#define REAL(name) __typeof__(name) real_##name __asm__("__real_" #name)
#define WRAPPER(name) __typeof__(name) checked_##name __asm__("__wrap_" #name)

REAL(stack_cache_find);
REAL(recorder_add);
WRAPPER(stack_cache_find);
WRAPPER(recorder_add);

static THREAD_LOCAL struct hook_call hit; // its caller is NULL after a miss
static uint64_t compared;                 // guarded by the tracker's lock

struct cached_stack checked_stack_cache_find(const struct hook_call *call) {
  struct cached_stack found = real_stack_cache_find(call);
  hit = found.id != 0 ? *call : (struct hook_call){0};
  return found;
}

static bool is_current_stack(struct recorder *recorder, struct stack_entry *stack) {
  static struct call_stack fresh; // guarded by the lock; the host's stack may be small
  if (stack == NULL)
    return false;
  call_stack_capture(&fresh, hit.caller);
  const struct stack_key *key = &fresh.key;
  module_table_identify(&recorder->modules, key->frames, key->depth, recorder->module_ids);
  const struct wire_stack *record = stack_record(stack);
  return !fresh.is_nested && record->entry == hit.entry && record->depth == key->depth &&
         record->end == key->end && record->hole_at == key->hole_at &&
         memcmp(record->frames, key->frames, key->depth * sizeof *key->frames) == 0 &&
         memcmp(stack_modules(stack), recorder->module_ids, key->depth * sizeof(uint16_t)) == 0;
}

static void say(const char *text) {
  SYS(write, 2, text, strlen(text));
}

void checked_recorder_add(struct recorder *recorder, uintptr_t address, uint64_t size,
                          uint32_t stack) {
  if (hit.caller != NULL &&
      !is_current_stack(recorder, stack_table_get(&recorder->stacks, stack))) {
    say("a cached stack differs from a fresh walk\n");
    abort();
  }
  compared += hit.caller != NULL;
  hit.caller = NULL;
  real_recorder_add(recorder, address, size, stack);
}

__attribute__((destructor)) static void report(void) {
  char line[] = "compared 0000000000 cached stacks\n";
  char *digit = strrchr(line, '0');
  for (uint64_t left = compared; left > 0 && *digit == '0'; left /= 10)
    *digit-- = (char)('0' + left % 10);
  say(line);
}
