// A signal handler jumps out of malloc, as a shell's or a test runner's does on a timeout. Seccomp
// traps stand in for the timer, so that the jumps come from known places: a thread's first sample,
// which holds no lock, and then a send, which does. The second can only be reported.
// may-lose-events: yes
// expect-live: keep_after_jump 134217728
// expect-warning: a signal handler interrupted the profiler

#include <setjmp.h>
#include <signal.h>

#include "tests/hosts/filter.h"

DEFINE_KEEP(keep_after_jump)
DEFINE_KEEP(keep_unseen)

static sigjmp_buf escape;
static volatile sig_atomic_t armed;

static void jump_once(int signal_number) {
  if (armed) {
    armed = 0;
    siglongjmp(escape, signal_number);
  }
}

static void allocate_until_trapped(long system_call) {
  filter_call(system_call, SECCOMP_RET_TRAP);
  armed = 1;
  if (sigsetjmp(escape, 1) == 0)
    churn(50000);
  armed = 0;
}

static void *jump_from_first_sample(void *argument) {
  allocate_until_trapped(SYS_prctl);
  keep_after_jump();
  return argument;
}

int main(void) {
  CHECK(sigaction(SIGSYS, &(struct sigaction){.sa_handler = jump_once}, NULL) == 0);
  join_thread(start_thread(jump_from_first_sample, NULL));
  allocate_until_trapped(SYS_sendto);
  keep_unseen();
  puts("ok");
}
