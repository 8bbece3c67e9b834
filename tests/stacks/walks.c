#include "tests/stacks/walks.h"

#include <execinfo.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

struct recorded seen;
size_t walk_capacity = MAX_FRAMES;

FRAME void record_walk(void) {
  seen.depth = unwind_walk(seen.frames, walk_capacity, &seen.end, NULL);
}

FRAME void record_both_walks(void) {
  seen.depth = unwind_walk(seen.frames, walk_capacity, &seen.end, NULL);
  seen.expected_depth = (size_t)backtrace(seen.expected, MAX_FRAMES);
}

// The first frames differ, being two calls in one function. Ours point into the call instruction,
// except at trampolines and where a signal interrupted.
bool walks_agree(void) {
  bool agree = seen.end == WIRE_STACK_WHOLE && seen.depth == seen.expected_depth;
  for (size_t i = 1; agree && i < seen.depth; i++)
    agree = (uintptr_t)seen.expected[i] - seen.frames[i] <= 1;
  return agree;
}

void assert_walks_agree(void) {
  if (walks_agree())
    return;
  for (size_t i = 0; i < max_u64(seen.depth, seen.expected_depth); i++)
    print_error("%3zu %18p %18p\n", i, i < seen.depth ? (void *)seen.frames[i] : NULL,
                i < seen.expected_depth ? seen.expected[i] : NULL);
  fail_msg("our walk, on the left, ended with %d", seen.end);
}

size_t run_as_coroutine(void (*body)(void), size_t size) {
  enum { PAINT = 0xa5 };
  size_t page = (size_t)getpagesize();
  size = round_up(size, page);
  uint8_t *area = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  uint8_t *stack = area + page;
  assert_int_equal(mprotect(stack, size, PROT_READ | PROT_WRITE), 0);
  memset(stack, PAINT, size);

  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  there.uc_link = &here;
  makecontext(&there, body, 0);
  swapcontext(&here, &there);

  size_t unused = 0;
  while (stack[unused] == PAINT)
    unused++;
  munmap(area, size + 2 * page);
  return size - unused;
}

void use_mode(enum unwind_mode mode, bool confined) {
  void *frame;
  backtrace(&frame, 1); // loads libgcc, which a signal handler could not do
  unwind_configure(mode, confined);
  unwind_finish_setup();
  unwind_forget_code();
  walk_capacity = MAX_FRAMES;
}

int use_hybrid(void **state) {
  (void)state;
  use_mode(UNWIND_HYBRID, false);
  return 0;
}

int use_libunwind(void **state) {
  (void)state;
  use_mode(UNWIND_LIBUNWIND, false);
  return 0;
}
