#include "src/preload/unwind/stack_memory.h"

#include <pthread.h>
#include <sys/resource.h>

#include "src/preload/os/startup.h"
#include "src/preload/os/sys.h"

// GRANULE divides every page size.
enum { GRANULE = 4096, LARGEST_MAIN_STACK = 128 << 20, DESCRIPTOR_SEARCH = 2048, ENTRY_SLACK = 32 };

static struct span main_stack;
static size_t stack_size_offset; // in glibc's thread descriptor; 0 if unknown

static uintptr_t granule_of(uintptr_t address) {
  return address & -(uintptr_t)GRANULE;
}

// A thread's descriptor holds the address and then the size of its stack, at an offset that glibc
// does not publish. The main thread's holds 0 and __libc_stack_end there, which gives it away.
static size_t find_stack_size_offset(void) {
  uintptr_t self = (uintptr_t)pthread_self();
  if (!sys_can_read(self, DESCRIPTOR_SEARCH))
    return 0;
  for (size_t at = sizeof(uintptr_t); at < DESCRIPTOR_SEARCH; at += sizeof(uintptr_t))
    if (load_word(self + at) == main_stack.end && load_word(self + at - sizeof(uintptr_t)) == 0)
      return at;
  return 0;
}

void stack_memory_configure(void) {
  // Nothing else is mapped within the limit of the stack's top. Arguments take up to a quarter.
  struct rlimit limit = {0, 0};
  SYS(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
  main_stack.end = startup_stack();
  if (main_stack.end == 0)
    return;
  main_stack.start = main_stack.end - min_u64(limit.rlim_cur, LARGEST_MAIN_STACK) / 4 * 3;
  stack_size_offset = find_stack_size_offset();
}

__attribute__((noinline)) static uintptr_t top_of_thread_stack(uintptr_t sp) {
  if (stack_size_offset == 0)
    return 0;
  uintptr_t top = (uintptr_t)pthread_self(); // the descriptor lies at the top of the block
  uintptr_t block = load_word(top + stack_size_offset - sizeof(uintptr_t));
  bool holds_sp =
      block != 0 && sp >= block && sp < top && top - block < load_word(top + stack_size_offset);
  return holds_sp ? top : 0;
}

uintptr_t stack_top_above(uintptr_t sp) {
  return sp >= main_stack.start && sp < main_stack.end ? main_stack.end : top_of_thread_stack(sp);
}

// The stack's low end may be a guard, so the window begins at `sp`.
struct stack_window stack_window_at(uintptr_t sp) {
  uintptr_t top = stack_top_above(sp);
  return (struct stack_window){{granule_of(sp), top != 0 ? top : granule_of(sp) + GRANULE},
                               top != 0};
}

bool stack_read(struct stack_window *window, uintptr_t address, uintptr_t *value) {
  if (!span_holds(window->readable, address, sizeof *value)) {
    if (!sys_can_read(address, sizeof *value))
      return false;
    struct stack_window found = stack_window_at(address);
    if (found.readable.start == window->readable.end)
      found.readable.start = window->readable.start;
    *window = found;
  }
  *value = load_word(address);
  return true;
}

bool stack_is_at_process_entry(uintptr_t sp) {
  return sp + ENTRY_SLACK - startup_stack() <= 2 * ENTRY_SLACK;
}
