// Depends on having one thread and no children: waits for a blocked signal,
// reaps until no child is left, and enters a new user namespace.
// expect-live: keep_after_unshare 134217728
// expect-live: churn 0

#include <sched.h>
#include <signal.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_after_unshare)

int main(void) {
  churn(2000);

  // Any other thread with SIGTERM unblocked would end the process here.
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
  CHECK(kill(getpid(), SIGTERM) == 0);
  churn(2000);
  struct timespec second = {1, 0};
  CHECK(sigtimedwait(&set, NULL, &second) == SIGTERM);

  CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);

  // Both calls fail with EINVAL in a process that has a second thread.
  CHECK(unshare(CLONE_THREAD) == 0 || errno != EINVAL);
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
    puts("note: user namespaces are not available");
  keep_after_unshare();
  puts("ok");
  return 0;
}
