// The tree of call stacks that all processes share, before they have names. A frame is a place in
// a binary, wherever that was loaded. Only the draining thread changes the tree; another may read
// the stacks that are retained for it.
#ifndef HEAP_STACKS_H
#define HEAP_STACKS_H

#include "src/base/map.h"
#include "src/model/recording.h"

// A binary, all the generated code of one process, or one function of a script.
struct code {
  size_t references;
  enum frame_kind kind;
  // What names its addresses: a `struct binary`, a `struct jit_names`, or the `size` bytes of a
  // function's name and file, each ending with NUL.
  void *names;
  void (*release_names)(void *names);
  uint64_t elf_start, size;
  bool is_executable;
};

// The addresses of calls that have no code.
enum { CALL_HOLE, CALL_OTHER_STACKS, CALL_STATIC_DATA, CALL_MAIN_STACK };

// A stack: its innermost call, and the stack that this was made from. NULL is the empty stack.
struct heap_call {
  struct heap_call *caller;
  struct code *code;
  uint64_t address; // ELF address in a binary; run-time address in generated code; a line
  uint32_t references;
  bool has_generated_code; // here or in a caller
};

// With its allocator's header and its share of the map.
enum { CALL_MEMORY = 80 };

// All zeros is empty.
struct heap_call_tree {
  struct map codes, calls;
};

// Takes over the reference to `wanted->names`, and gives one to the code.
struct code *code_get(struct heap_call_tree *tree, const struct code *wanted);
void code_release(struct heap_call_tree *tree, struct code *code);

// Gives no reference: retain the innermost call, which keeps its callers.
struct heap_call *call_get(struct heap_call_tree *tree, struct heap_call *caller, struct code *code,
                           uint64_t address);
void call_release(struct heap_call_tree *tree, struct heap_call *call);

static inline struct heap_call *call_retain(struct heap_call *call) {
  if (call != NULL)
    call->references++;
  return call;
}

static inline bool call_has_generated_code(const struct heap_call *call) {
  return call != NULL && call->has_generated_code;
}

#endif
