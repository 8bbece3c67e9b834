#include "src/outputs/naming.h"

#include "src/base/text.h"
#include "src/common/hash.h"
#include "src/symbols/binaries.h"
#include "src/symbols/jit/jit_names.h"

struct naming {
  struct recording *into;
  struct map modules, frames, stacks; // to indexes plus one
  struct map polled;
  bool is_final;
};

// A place in a binary that has become a frame.
struct named_frame {
  const struct code *code;
  uint64_t address;
  uint32_t frame;
};

// Tools that compare profiles match frames by address. So a binary gets a start address hashed from
// its identity, which is the same wherever it was loaded.
static uint64_t shown_start(const struct module *module) {
  uint64_t hash = hash_add(hash_bytes(module->path, strlen(module->path)), module->size);
  hash = hash_mix(hash ^ hash_bytes(module->build_id, strlen(module->build_id)));
  return (hash >> 34 | UINT64_C(1) << 30) << 32;
}

// Call after resolving an address, since most problems come to light only then.
static uint32_t module_of(struct naming *naming, const struct code *code, bool has_names) {
  uint64_t hash = hash_mix((uintptr_t)code);
  uintptr_t number = (uintptr_t)map_find(&naming->modules, hash, NULL, NULL);
  const char *problem = has_names ? NULL : binary_problem(code->names);
  if (number != 0 && problem == NULL)
    return (uint32_t)number - 1;
  struct module module = {.path = binary_path(code->names),
                          .build_id = binary_build_id(code->names),
                          .problem = problem,
                          .size = code->size,
                          .elf_start = code->elf_start,
                          .is_executable = code->is_executable};
  module.start = shown_start(&module);
  uint32_t index = recording_add_module(naming->into, &module);
  if (number == 0)
    map_add(&naming->modules, hash, (void *)(uintptr_t)(index + 1));
  return index;
}

static bool same_place(const void *item, const void *key) {
  const struct named_frame *a = item, *b = key;
  return a->code == b->code && a->address == b->address;
}

static uint32_t name_in_binary(struct naming *naming, const struct heap_call *call) {
  const struct code *code = call->code;
  struct named_frame key = {code, call->address, 0};
  uint64_t hash = hash_mix(hash_add((uintptr_t)code, call->address));
  const struct named_frame *known = map_find(&naming->frames, hash, same_place, &key);
  if (known != NULL)
    return known->frame;
  struct frame frame = {.kind = FRAME_NATIVE};
  frame.line_count = (uint32_t)binary_resolve(code->names, call->address, &frame.lines);
  naming->is_final &= binary_answer_is_final(code->names);
  frame.module = module_of(naming, code, frame.line_count > 0);
  frame.address = call->address - code->elf_start + naming->into->modules.items[frame.module].start;
  key.frame = frame.line_count > 0 ? recording_add_frame(naming->into, &frame)
                                   : recording_add_unnamed_frame(naming->into, FRAME_NATIVE,
                                                                 frame.module, frame.address);
  map_add(&naming->frames, hash, must_copy(&key, sizeof key));
  return key.frame;
}

static uint32_t name_generated(struct naming *naming, const struct heap_call *call, uint64_t time) {
  struct jit_names *names = call->code->names;
  if (map_find(&naming->polled, hash_mix((uintptr_t)names), NULL, NULL) == NULL) {
    map_add(&naming->polled, hash_mix((uintptr_t)names), names);
    jit_names_poll(names);
  }
  struct source_line line;
  if (!jit_names_resolve(names, call->address, time, &line))
    return recording_add_unnamed_frame(naming->into, FRAME_JIT, NO_MODULE, call->address);
  return recording_add_frame(naming->into, &(struct frame){.kind = FRAME_JIT,
                                                           .address = call->address,
                                                           .line_count = 1,
                                                           .lines = &line});
}

static uint32_t name_in_script(struct naming *naming, const struct heap_call *call) {
  const char *name = call->code->names;
  struct source_line line = {name, name, name + strlen(name) + 1, (int)call->address};
  return recording_add_frame(
      naming->into, &(struct frame){.kind = FRAME_INTERPRETED, .line_count = 1, .lines = &line});
}

static uint32_t name_frame(struct naming *naming, const struct heap_call *call, uint64_t time) {
  static const char *const placeholders[] = {[CALL_HOLE] = HOLE_FRAME,
                                             [CALL_OTHER_STACKS] = OTHER_STACKS_FRAME,
                                             [CALL_STATIC_DATA] = "[static data]",
                                             [CALL_MAIN_STACK] = "[main stack]"};
  if (call->code == NULL)
    return recording_add_placeholder(naming->into, placeholders[call->address]);
  if (call->code->kind == FRAME_INTERPRETED)
    return name_in_script(naming, call);
  return call->code->kind == FRAME_JIT ? name_generated(naming, call, time)
                                       : name_in_binary(naming, call);
}

// The recursion is as deep as the wire allows a stack to be.
static uint32_t name_stack(struct naming *naming, const struct heap_call *call, uint64_t time) {
  if (call == NULL)
    return EMPTY_STACK;
  uint64_t hash = hash_mix((uintptr_t)call);
  uintptr_t number = (uintptr_t)map_find(&naming->stacks, hash, NULL, NULL);
  if (number != 0)
    return (uint32_t)number - 1;
  uint32_t parent = name_stack(naming, call->caller, time);
  uint32_t stack = recording_add_stack(naming->into, parent, name_frame(naming, call, time));
  if (!call->has_generated_code)
    map_add(&naming->stacks, hash, (void *)(uintptr_t)(stack + 1));
  return stack;
}

// The leaf is the caller of new, whether or not this operator new is built on malloc. Returns the
// new_form of the operator that was dropped, or 0 if none was.
static uint8_t drop_operator_new(const struct recording *recording, uint32_t *stack) {
  static const char name[] = "operator new";
  uint8_t entry = 0;
  while (recording->stacks.items[*stack].parent != EMPTY_STACK) {
    const struct frame *frame = recording_frame(recording, *stack);
    const char *function = frame->lines[frame->line_count - 1].function;
    if (!starts_with(function, name))
      break;
    entry = NEW_FORM | (function[strlen(name)] == '[' ? NEW_FORM_ARRAY : 0) |
            (strstr(function, "align_val_t") != NULL ? NEW_FORM_ALIGNED : 0) |
            (strstr(function, "nothrow_t") != NULL ? NEW_FORM_NOTHROW : 0);
    *stack = recording->stacks.items[*stack].parent;
  }
  return entry;
}

bool merge_named_copy(struct merge *merge, const struct heap_copy *copy) {
  struct recording *from = copy->recording;
  struct naming naming = {.into = merge->into, .is_final = true};
  uint32_t *stacks = must_alloc(copy->stacks.count, sizeof *stacks);
  uint8_t *entries = must_alloc(copy->stacks.count, sizeof *entries);
  for (size_t i = 0; i < copy->stacks.count; i++) {
    stacks[i] = name_stack(&naming, copy->stacks.items[i].call, copy->stacks.items[i].time);
    entries[i] = drop_operator_new(merge->into, &stacks[i]);
  }
  ARRAY_EACH(row, from->rows)
    row->entry = entries[row->stack] != 0 && row_is_heap(row) ? entries[row->stack] : row->entry;
  free(entries);
  merge_recording(merge, from, &(struct merge_part){.stacks = stacks});
  free(stacks);
  map_clear(&naming.modules);
  map_free_items(&naming.frames);
  map_clear(&naming.stacks);
  map_clear(&naming.polled);
  return naming.is_final;
}
