// Allocates and forks with a cancellation pending, which only a cancellation point may act on.
// expect-live: keep_while_cancelled 134217728
// expect-live: churn 0

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_while_cancelled)

static pid_t child;

static void *cancel_self(void *argument) {
  CHECK(pthread_cancel(pthread_self()) == 0);
  for (int round = 0; round < 20; round++)
    churn(1000);
  keep_while_cancelled();
  if ((child = fork()) == 0)
    _exit(0);
  pthread_testcancel();
  return argument;
}

int main(void) {
  CHECK(join_thread(start_thread(cancel_self, NULL)) == PTHREAD_CANCELED);
  expect_success(child);
  puts("ok");
}
