#include "src/host/tracker/call_stack.h"

#include "src/host/os/sys.h"

// How far above the inner hook the outer one may be, when an allocator calls its own exports.
enum { NESTING_REACH = 4 };

// The linker's marks for the start of this library and the end of its code.
extern const char __ehdr_start[] INTERNAL, __etext[] INTERNAL;

static bool is_ours(uint64_t address) {
  return address - (uintptr_t)__ehdr_start < (uintptr_t)__etext - (uintptr_t)__ehdr_start;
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

  stack->is_nested = false;
  for (size_t i = 0; i < depth && i < NESTING_REACH; i++)
    stack->is_nested |= is_ours(frames[i]);
  if (depth > RECORDER_MAX_DEPTH) {
    depth = RECORDER_MAX_DEPTH;
    end = WIRE_STACK_TOO_DEEP;
  }
  stack->key = (struct stack_key){.frames = frames, .depth = depth, .end = end};
}
