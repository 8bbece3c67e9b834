// Allocates under a fast timer whose handler does not restart system calls,
// and inside a synchronously raised handler on a small alternate stack.
// build: -Wl,-z,now
// expect-live: keep_under_timer 134217728
// expect-live: keep_in_handler 134217728
// expect-live: churn 0

#include <signal.h>
#include <sys/auxv.h>
#include <sys/time.h>

#include "tests/hosts/host.h"

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

DEFINE_KEEP(keep_under_timer)
DEFINE_KEEP(keep_in_handler)

static volatile sig_atomic_t ticks, handled;

static void on_tick(int signo) {
  (void)signo;
  ticks++;
}

// Only ever entered through raise, so it may allocate.
static void on_raise(int signo) {
  (void)signo;
  churn(2000);
  keep_in_handler();
  handled = 1;
}

int main(void) {
  struct sigaction action = {.sa_handler = on_tick};
  CHECK(sigaction(SIGALRM, &action, NULL) == 0);
  struct itimerval fast = {{0, 200}, {0, 200}}, off = {{0, 0}, {0, 0}};
  CHECK(setitimer(ITIMER_REAL, &fast, NULL) == 0);
  do
    churn(2000);
  while (ticks < 500);
  keep_under_timer();
  CHECK(setitimer(ITIMER_REAL, &off, NULL) == 0);

  size_t signal_frame = getauxval(AT_MINSIGSTKSZ), size = (signal_frame ?: 4096) + 8192;
  stack_t stack = {.ss_sp = guarded_stack(size), .ss_size = size};
  CHECK(sigaltstack(&stack, NULL) == 0);
  action.sa_handler = on_raise;
  action.sa_flags = SA_ONSTACK;
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
  CHECK(raise(SIGUSR1) == 0 && handled);
  puts("ok");
  return 0;
}
