#include "src/preload/unwind/side_stack.h"

#include <errno.h>
#include <signal.h>

#include "src/preload/os/sys.h"
#include "src/preload/unwind/machine.h"

enum { STACK_SIZE = 128 << 10, ABANDONED = INT32_MAX };

INTERNAL void side_stack_switch(void *argument, void (*function)(void *), void *stack_top);
__asm__(".pushsection .text\n .balign 16\n .globl side_stack_switch\n .hidden side_stack_switch\n"
        ".type side_stack_switch, %function\n"
        "side_stack_switch:\n .cfi_startproc\n" MACHINE_CALL_ON_STACK ".cfi_endproc\n"
        ".size side_stack_switch, . - side_stack_switch\n .popsection\n");

// The pid of the process whose thread is on the stack, or 0. A child of fork thus sees at once that
// the holder is none of its threads, and that what it was changing cannot be trusted.
static _Atomic uint32_t holder;
static char *stack;
static THREAD_LOCAL bool is_current;

static bool lock(void) {
  uint32_t self = (uint32_t)SYS(getpid), seen = 0;
  // Acquires what the previous holder released in unlock.
  while (!atomic_compare_exchange_strong_explicit(&holder, &seen, self, memory_order_acquire,
                                                  memory_order_relaxed)) {
    if (seen != self)
      return false;
    // A child in a new pid namespace can have its parent's pid, so the wait is limited. A holder
    // that was only slow overwrites ABANDONED when it unlocks.
    if (sys_wait(&holder, self, SECOND) == -ETIMEDOUT)
      atomic_compare_exchange_strong_explicit(&holder, &seen, ABANDONED, memory_order_relaxed,
                                              memory_order_relaxed);
    seen = 0;
  }
  return true;
}

static void unlock(void) {
  atomic_store_explicit(&holder, 0, memory_order_release);
  sys_wake_one(&holder);
}

bool side_stack_is_current(void) {
  return is_current;
}

bool side_stack_run(void (*function)(void *), void *argument) {
  // A handler must not run here: it may scan its stack, or jump out with the lock held, and the
  // kernel would think that an alternate stack which we came from was free.
  uint64_t all_signals = UINT64_MAX, previous;
  if (SYS(rt_sigprocmask, SIG_SETMASK, &all_signals, &previous, sizeof previous) != 0)
    return false;
  bool ran = false;
  if (lock()) {
    if (stack == NULL)
      stack = sys_map(STACK_SIZE);
    if (stack != NULL) {
      int saved_errno = errno;
      is_current = true;
      side_stack_switch(argument, function, stack + STACK_SIZE);
      is_current = false;
      errno = saved_errno;
      ran = true;
    }
    unlock();
  }
  SYS(rt_sigprocmask, SIG_SETMASK, &previous, NULL, sizeof previous);
  return ran;
}
