// Call stacks, shared by all processes: a frame is a place in a binary, wherever that was loaded.
// Only the thread that drains events changes these. Another may read those that are retained for
// it.
#ifndef HEAP_STACKS_H
#define HEAP_STACKS_H

#include "src/base/map.h"
#include "src/symbols/binaries.h"
#include "src/symbols/jit/jit_names.h"

// A binary, or else all the generated code of one process.
struct code {
  size_t references;
  struct jit_names *jit;
  struct code *inherited; // the generated code of the process that this one was forked from
  struct binary *binary;
  uint64_t elf_start, size;
  // Where profiles show it: where it was first loaded, unless another binary is shown there.
  uint64_t shown_start;
  bool is_executable;
};

struct frame {
  struct code *code;
  uint64_t address; // ELF address in a binary; run-time address in generated code
};

struct stack {
  size_t references;
  uint64_t hash;
  char thread[WIRE_NAME_SIZE + 1];
  bool has_generated_code;
  enum wire_stack_end end;
  size_t depth;
  struct frame frames[]; // leaf first
};

// Empty once `binaries` is set.
struct stack_store {
  struct binary_store *binaries;
  struct map codes, stacks;
  uint64_t spare_addresses_used;
};

// Each of these gives the caller a reference.
struct code *code_of_module(struct stack_store *store, const struct host_identity *host,
                            const struct wire_module *module);
struct code *code_of_runtime(struct stack_store *store, const struct host_identity *host,
                             struct code *inherited);
struct stack *stack_intern(struct stack_store *store, const struct wire_stack *record,
                           const struct frame *frames);

void code_release(struct stack_store *store, struct code *code);
void stack_release(struct stack_store *store, struct stack *stack);

#endif
