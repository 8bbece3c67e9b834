// Shuts down every socket that it did not open, with SIGPIPE left fatal.
// expect-live: keep_before_shutdown 134217728
// expect-live: keep_after_shutdown 134217728
// expect-live: churn 0

#include <signal.h>
#include <sys/socket.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_before_shutdown)
DEFINE_KEEP(keep_after_shutdown)

static void shut_down(int fd) {
  shutdown(fd, SHUT_RDWR);
}

static void work(void) {
  churn(2000);
}

int main(void) {
  CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
  keep_before_shutdown();
  each_descriptor(shut_down);
  run_in_child(work);
  work();
  keep_after_shutdown();
  puts("ok");
}
