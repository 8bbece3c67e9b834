#include "src/preload/tracker/call_stack.h"

#include "src/preload/os/loaded_elf.h"
#include "src/preload/os/sys.h"
#include "src/preload/python/python_stack.h"

// The linker's marks for the start of this library and the end of its code.
extern const char __ehdr_start[] INTERNAL, __etext[] INTERNAL;

static struct { uintptr_t start, size; } allocator_code[4];
static size_t allocator_code_count;

void call_stack_note_allocator(uintptr_t start, size_t size) {
  size_t count = allocator_code_count;
  if (count < COUNT_OF(allocator_code)) {
    allocator_code[count].start = start;
    allocator_code[count].size = size;
    allocator_code_count = count + 1;
  }
}

static bool is_allocators(uint64_t address) {
  for (size_t i = 0; i < allocator_code_count; i++)
    if (address - allocator_code[i].start < allocator_code[i].size)
      return true;
  return false;
}

static bool is_ours(uint64_t address) {
  return address - (uintptr_t)__ehdr_start < (uintptr_t)__etext - (uintptr_t)__ehdr_start;
}

extern const char __start_pass_through[] INTERNAL __attribute__((weak));
extern const char __stop_pass_through[] INTERNAL __attribute__((weak));

extern const char __start_around_entry[] INTERNAL __attribute__((weak));
extern const char __stop_around_entry[] INTERNAL __attribute__((weak));

static bool is_around_entry(uint64_t address) {
  return address >= (uintptr_t)__start_around_entry && address < (uintptr_t)__stop_around_entry;
}

static bool counts_blocks(uint64_t address) {
  return is_ours(address) &&
         (address < (uintptr_t)__start_pass_through || address >= (uintptr_t)__stop_pass_through);
}

// The next allocator is never in the executable. So a frame of that, below an outer hook, is a
// new_handler or a signal handler, whose blocks are the host's own.
static bool has_frame_of_executable(const uint64_t *frames, size_t depth) {
  const struct link_map *executable = loaded_elf_first();
  for (size_t i = 0; i < depth; i++)
    if (loaded_elf_containing((void *)frames[i]) == executable)
      return true;
  return false;
}

static void leave_out(struct stack_key *key, uint64_t *frames, size_t from, size_t count) {
  key->depth -= count;
  memmove(frames + from, frames + from + count, (key->depth - from) * sizeof *frames);
}

// So that the profile shows none of our frames.
static void drop_outer_hooks(struct stack_key *key, uint64_t *frames) {
  for (size_t i = key->depth; i-- > 0;)
    if (is_ours(frames[i])) {
      leave_out(key, frames, i, 1);
      key->hole_at -= i < key->hole_at;
    }
}

// Keeps the same number of frames at each end, so that one call path gives one stack.
static void keep_both_ends(struct stack_key *key, uint64_t *frames) {
  size_t half = RECORDER_MAX_DEPTH / 2, outer = min_u64(key->depth - key->hole_at, half);
  key->hole_at = key->hole_at == 0 ? half : min_u64(key->hole_at, half);
  leave_out(key, frames, key->hole_at, key->depth - key->hole_at - outer);
  if (key->end == WIRE_STACK_WHOLE)
    key->end = WIRE_STACK_TOO_DEEP;
}

void call_stack_capture(struct call_stack *stack, const void *caller) {
  enum wire_stack_end end;
  uint64_t *frames = stack->buffer, leaf = (uintptr_t)caller - 1;
  size_t hole_at, depth = unwind_walk(frames, COUNT_OF(stack->buffer), &end, &hole_at);
  while (depth > 0 && *frames != leaf && is_ours(*frames))
    frames++, depth--;
  if (depth == 0 || *frames != leaf) {
    // A frame-pointer walk passes over the hook's caller if the hook has no frame record.
    if (frames == stack->buffer) {
      depth = hole_at = 0;
      end = WIRE_STACK_BAD_FRAME;
    } else {
      frames--;
    }
    *frames = leaf;
    depth++;
  }
  struct stack_key *key = &stack->key;
  *key = (struct stack_key){.frames = frames, .depth = depth, .end = end};
  if (hole_at != 0)
    key->hole_at = hole_at - (size_t)(frames - stack->buffer);

  size_t hook = 0;
  while (hook < depth && !is_ours(frames[hook]))
    hook++;
  size_t counting = hook;
  while (counting < depth && !counts_blocks(frames[counting]))
    counting++;
  stack->is_nested = counting < depth ? is_around_entry(frames[counting]) ||
                                            !has_frame_of_executable(frames, counting)
                                      : is_allocators(leaf);
  if (hook < depth && !stack->is_nested)
    drop_outer_hooks(key, frames);
  if (key->hole_at != 0 || key->depth > RECORDER_MAX_DEPTH)
    keep_both_ends(key, frames);
  if (interpreter_get() != NULL && !stack->is_nested)
    python_stack_merge(key, stack->buffer, RECORDER_MAX_DEPTH,
                       (struct span){(uintptr_t)__ehdr_start, (uintptr_t)__etext});
}
