// Starts a copy of itself that may create no file, not even in memory. That one allocates in a
// burst and ends at once.
// expect-live: keep_at_last_moment 134217728
// expect-live: churn 0
// expect-warning: has no shared outbox

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_at_last_moment)

int main(int argc, char **argv) {
  if (argc > 1) {
    churn(2000);
    keep_at_last_moment();
    _exit(0);
  }
  pid_t pid = fork();
  if (pid == 0) {
    set_limit(RLIMIT_FSIZE, 0);
    execl(argv[0], argv[0], "burst", (char *)NULL);
    _exit(127);
  }
  expect_success(pid);
  puts("ok");
}
