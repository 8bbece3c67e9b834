// Finds the entry points of the allocators in one module. Safe inside malloc.
#ifndef ALLOC_HOOKS_ENTRY_SEARCH_H
#define ALLOC_HOOKS_ENTRY_SEARCH_H

#include "alloc_hooks/entry_shapes.h"
#include "src/preload/os/loaded_elf.h"

enum { MOST_ENTRY_NAMES = 192, MOST_PREFIXES = 8, MOST_MAPPERS = 24 };

struct entry_name {
  const struct entry_shape *shape;
  uintptr_t address;
  size_t size;
  const Elf64_Sym *exported; // NULL if it came from the file
  bool has_prefix;
  bool is_private; // an export that we have no hook for, as "tc_free" and "__libc_free" are
};

struct code_range {
  uintptr_t start, end;
};

// Too large for the host's stack.
struct entry_search {
  const struct link_map *module;
  enum wire_allocator kind;
  struct entry_name names[MOST_ENTRY_NAMES]; // several may have one address
  size_t count;
  const char *prefixes[MOST_PREFIXES];
  size_t prefix_lengths[MOST_PREFIXES], prefix_count;
  struct code_range mappers[MOST_MAPPERS]; // a linked allocator's functions that call mmap
  size_t mapper_count;
  bool overflowed;
};

// Of a module that exports malloc.
void entry_search_exports(struct entry_search *search, const struct link_map *module);

// Returns WIRE_PATCH_DONE if the entries found are all that there are, and WIRE_PATCH_NONE if the
// executable has no allocator that needs patching.
enum wire_patch_outcome entry_search_executable(struct entry_search *search);

#endif
