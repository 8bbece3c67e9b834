#include "src/symbols/fault_guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static _Thread_local sigjmp_buf *volatile way_out;
static struct sigaction earlier_bus, earlier_segv;

static void on_fault(int number, siginfo_t *info, void *context) {
  (void)context;
  bool sent_by_kill = info->si_code <= 0;
  if (way_out != NULL && !sent_by_kill)
    siglongjmp(*way_out, 1);
  // Returning repeats a true fault, for the earlier handler.
  sigaction(number, number == SIGBUS ? &earlier_bus : &earlier_segv, NULL);
  if (sent_by_kill)
    raise(number);
}

// A fault that the thread blocks ends the process, and a test framework may replace handlers.
static void take_signal(int number, struct sigaction *earlier) {
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER}, old;
  if (sigaction(number, &action, &old) == 0 && old.sa_sigaction != on_fault)
    *earlier = old;
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

bool fault_guard_run(void (*work)(void *), void *context) {
  take_signal(SIGBUS, &earlier_bus);
  take_signal(SIGSEGV, &earlier_segv);
  sigjmp_buf here, *outer = way_out;
  if (sigsetjmp(here, 0) != 0) {
    way_out = outer;
    return false;
  }
  way_out = &here;
  work(context);
  way_out = outer;
  return true;
}
