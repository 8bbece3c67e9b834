#include "src/preload/tracker/call_stack.h"

#include "src/preload/os/loaded_elf.h"
#include "src/preload/os/sys.h"

// The linker's marks for the start of this library and the end of its code.
extern const char __ehdr_start[] INTERNAL, __etext[] INTERNAL;

static bool is_ours(uint64_t address) {
  return address - (uintptr_t)__ehdr_start < (uintptr_t)__etext - (uintptr_t)__ehdr_start;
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

// So that the profile shows none of our frames. Returns the new depth.
static size_t drop_outer_hooks(uint64_t *frames, size_t depth) {
  size_t kept = 0;
  for (size_t i = 0; i < depth; i++)
    if (!is_ours(frames[i]))
      frames[kept++] = frames[i];
  return kept;
}

void call_stack_capture(struct call_stack *stack, const void *caller) {
  enum wire_stack_end end;
  uint64_t *frames = stack->buffer, leaf = (uintptr_t)caller - 1;
  size_t depth = unwind_walk(frames, COUNT_OF(stack->buffer), &end);
  while (depth > 0 && *frames != leaf && is_ours(*frames))
    frames++, depth--;
  if (depth == 0 || *frames != leaf) {
    // A frame-pointer walk passes over the hook's caller if the hook has no frame record.
    if (frames == stack->buffer) {
      depth = 0;
      end = WIRE_STACK_BAD_FRAME;
    } else {
      frames--;
    }
    *frames = leaf;
    depth++;
  }

  size_t hook = 0;
  while (hook < depth && !is_ours(frames[hook]))
    hook++;
  stack->is_nested = hook < depth && !has_frame_of_executable(frames, hook);
  if (hook < depth && !stack->is_nested)
    depth = drop_outer_hooks(frames, depth);
  if (depth > RECORDER_MAX_DEPTH) {
    depth = RECORDER_MAX_DEPTH;
    end = WIRE_STACK_TOO_DEEP;
  }
  stack->key = (struct stack_key){.frames = frames, .depth = depth, .end = end};
}
