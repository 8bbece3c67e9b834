// Records walks, beside what libgcc's unwinder finds, and runs a test in each table-led mode.
#ifndef TESTS_STACKS_WALKS_H
#define TESTS_STACKS_WALKS_H

#include "src/preload/unwind/unwind.h"
#include "tests/stacks/chain.h"
#include "tests/unit/unit.h"

enum { MAX_FRAMES = 256 };

struct recorded {
  uint64_t frames[MAX_FRAMES];
  size_t depth;
  enum wire_stack_end end;
  void *expected[MAX_FRAMES]; // return addresses
  size_t expected_depth;
};

extern struct recorded seen;
extern size_t walk_capacity;

// Leaves for the chains. libgcc is not safe on bad frames, so the first leaves it out.
void record_walk(void);
void record_both_walks(void);

bool walks_agree(void);
void assert_walks_agree(void);

// Calls `body` on a stack of `size` bytes between two inaccessible pages, then unmaps it. Returns
// how many bytes were used.
size_t run_as_coroutine(void (*body)(void), size_t size);

void use_mode(enum unwind_mode mode, bool confined);
int use_hybrid(void **state);
int use_libunwind(void **state);

#define IN_MODE(test, mode) ((struct CMUnitTest){#test ", " #mode, test, use_##mode, NULL, NULL})
#define IN_BOTH_MODES(test) IN_MODE(test, hybrid), IN_MODE(test, libunwind)

#endif
