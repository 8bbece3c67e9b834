#include "src/heap/stacks.h"

#include "src/base/memory.h"
#include "src/common/hash.h"

// Above the addresses that Linux hands out unasked.
#define SPARE_ADDRESSES (UINT64_C(1) << 48)
enum { SPARE_ALIGNMENT = 1 << 20 };

static uint64_t code_hash(const struct code *code) {
  return hash_mix(hash_add(hash_add((uintptr_t)code->binary, code->elf_start), code->size));
}

static bool same_code(const void *item, const void *key) {
  const struct code *a = item, *b = key;
  return a->binary == b->binary && a->elf_start == b->elf_start && a->size == b->size;
}

// Tools that compare profiles match frames by address, so no two binaries may share one.
static uint64_t choose_shown_start(struct stack_store *store, uint64_t start, uint64_t size) {
  bool taken = start + size > SPARE_ADDRESSES;
  const struct code *other;
  MAP_EACH(other, &store->codes)
    taken |= start < other->shown_start + other->size && other->shown_start < start + size;
  if (!taken)
    return start;
  start = SPARE_ADDRESSES + store->spare_addresses_used;
  store->spare_addresses_used += round_up(size, SPARE_ALIGNMENT);
  return start;
}

struct code *code_of_module(struct stack_store *store, const struct host_identity *host,
                            const struct wire_module *module) {
  struct code wanted = {
      .binary = binary_open(store->binaries, host, module),
      .elf_start = module->start - module->bias,
      .size = module->end - module->start,
      .is_executable = module->is_executable,
  };
  struct code *code = map_find(&store->codes, code_hash(&wanted), same_code, &wanted);
  if (code != NULL) {
    binary_release(wanted.binary);
  } else {
    wanted.shown_start = choose_shown_start(store, module->start, wanted.size);
    code = must_copy(&wanted, sizeof wanted);
    map_add(&store->codes, code_hash(code), code);
  }
  code->references++;
  return code;
}

struct code *code_of_runtime(struct stack_store *store, const struct host_identity *host,
                             struct code *inherited) {
  struct code code = {.references = 1,
                      .jit = jit_names_new(binary_store_opener(store->binaries), host),
                      .inherited = inherited};
  if (inherited != NULL) {
    inherited->references++;
    jit_names_inherit(code.jit, inherited->jit);
  }
  return must_copy(&code, sizeof code);
}

void code_release(struct stack_store *store, struct code *code) {
  if (code == NULL || --code->references > 0)
    return;
  if (code->jit != NULL) {
    jit_names_release(code->jit);
    code_release(store, code->inherited);
  } else {
    map_remove(&store->codes, code_hash(code), code);
    binary_release(code->binary);
  }
  free(code);
}

struct stack_key {
  const struct wire_stack *record;
  const struct frame *frames;
};

static bool same_stack(const void *item, const void *key) {
  const struct stack *stack = item;
  const struct stack_key *wanted = key;
  return stack->depth == wanted->record->depth && stack->end == wanted->record->end &&
         memcmp(stack->thread, wanted->record->thread, WIRE_NAME_SIZE) == 0 &&
         memcmp(stack->frames, wanted->frames, stack->depth * sizeof *stack->frames) == 0;
}

struct stack *stack_intern(struct stack_store *store, const struct wire_stack *record,
                           const struct frame *frames) {
  size_t size = record->depth * sizeof *frames;
  uint64_t hash = hash_bytes(frames, size) ^ hash_bytes(record->thread, WIRE_NAME_SIZE);
  struct stack *stack =
      map_find(&store->stacks, hash, same_stack, &(struct stack_key){record, frames});
  if (stack == NULL) {
    stack = must_alloc(1, sizeof *stack + size);
    stack->hash = hash;
    stack->end = record->end;
    stack->depth = record->depth;
    memcpy(stack->thread, record->thread, WIRE_NAME_SIZE);
    for (size_t i = 0; i < stack->depth; i++) {
      stack->frames[i] = frames[i];
      frames[i].code->references++;
      stack->has_generated_code |= frames[i].code->jit != NULL;
    }
    map_add(&store->stacks, hash, stack);
  }
  stack->references++;
  return stack;
}

void stack_release(struct stack_store *store, struct stack *stack) {
  if (--stack->references > 0)
    return;
  map_remove(&store->stacks, stack->hash, stack);
  for (size_t i = 0; i < stack->depth; i++)
    code_release(store, stack->frames[i].code);
  free(stack);
}
