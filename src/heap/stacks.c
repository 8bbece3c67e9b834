#include "src/heap/stacks.h"

#include <string.h>

#include "src/common/hash.h"

static uint64_t code_hash(const struct code *code) {
  if (code->kind == FRAME_INTERPRETED)
    return hash_mix(hash_bytes(code->names, code->size));
  return hash_mix(hash_add(hash_add((uintptr_t)code->names, code->elf_start), code->size));
}

static bool same_code(const void *item, const void *key) {
  const struct code *a = item, *b = key;
  if (a->kind == FRAME_INTERPRETED && b->kind == FRAME_INTERPRETED)
    return a->size == b->size && memcmp(a->names, b->names, a->size) == 0;
  return a->names == b->names && a->elf_start == b->elf_start && a->size == b->size;
}

struct code *code_get(struct heap_call_tree *tree, const struct code *wanted) {
  struct code *code = map_find(&tree->codes, code_hash(wanted), same_code, wanted);
  if (code != NULL) {
    wanted->release_names(wanted->names);
  } else {
    code = must_copy(wanted, sizeof *wanted);
    map_add(&tree->codes, code_hash(code), code);
  }
  code->references++;
  return code;
}

void code_release(struct heap_call_tree *tree, struct code *code) {
  if (code == NULL || --code->references > 0)
    return;
  map_remove(&tree->codes, code_hash(code), code);
  code->release_names(code->names);
  free(code);
}

static uint64_t call_hash(const struct heap_call *call) {
  return hash_mix(
      hash_add(hash_add((uintptr_t)call->caller, (uintptr_t)call->code), call->address));
}

static bool same_call(const void *item, const void *key) {
  const struct heap_call *a = item, *b = key;
  return a->caller == b->caller && a->code == b->code && a->address == b->address;
}

struct heap_call *call_get(struct heap_call_tree *tree, struct heap_call *caller, struct code *code,
                           uint64_t address) {
  struct heap_call key = {.caller = caller, .code = code, .address = address};
  uint64_t hash = call_hash(&key);
  struct heap_call *call = map_find(&tree->calls, hash, same_call, &key);
  if (call != NULL)
    return call;
  key.has_generated_code =
      call_has_generated_code(caller) || (code != NULL && code->kind == FRAME_JIT);
  call_retain(caller);
  if (code != NULL)
    code->references++;
  call = must_copy(&key, sizeof key);
  map_add(&tree->calls, hash, call);
  return call;
}

void call_release(struct heap_call_tree *tree, struct heap_call *call) {
  while (call != NULL && --call->references == 0) {
    struct heap_call *caller = call->caller;
    map_remove(&tree->calls, call_hash(call), call);
    code_release(tree, call->code);
    free(call);
    call = caller;
  }
}
