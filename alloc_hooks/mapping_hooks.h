// Hooks for definitions of mmap and its kin that our exports do not lead to. Each has an original
// of its own, so that every caller still gets the definition that it would have. Safe inside
// malloc.
#ifndef ALLOC_HOOKS_MAPPING_HOOKS_H
#define ALLOC_HOOKS_MAPPING_HOOKS_H

enum mapping_side {
  MAPPER_AHEAD,   // in the executable, or in a library that comes before ours
  MAPPER_IN_LIBC, // which a plugin may find first, whoever else defines them
};

struct side_hook {
  void *hook;
  void **original; // to be set before the hook can be reached
};

// Both are NULL for a name that is not one of theirs.
struct side_hook mapping_hook_for(enum mapping_side side, const char *name);

#endif
