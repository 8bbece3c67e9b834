// Ends processes without returning from main: _exit, quick_exit, SIGKILL, exit
// while threads still allocate, and a main thread that leaves before the rest.
// expect-live: keep_then_raw_exit 134217728
// expect-live: keep_then_quick_exit 134217728
// expect-live: keep_then_killed 134217728
// expect-live: keep_then_busy_exit 134217728
// expect-live: keep_after_main_left 134217728

#include <signal.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_then_raw_exit)
DEFINE_KEEP(keep_then_quick_exit)
DEFINE_KEEP(keep_then_killed)
DEFINE_KEEP(keep_then_busy_exit)
DEFINE_KEEP(keep_after_main_left)

static pthread_t main_thread;

static void *churn_forever(void *arg) {
  for (;;)
    churn(100);
  return arg;
}

static void end_by_raw_exit(void) {
  keep_then_raw_exit();
  _exit(0);
}

static void end_by_quick_exit(void) {
  keep_then_quick_exit();
  quick_exit(0);
}

static void end_by_kill(void) {
  keep_then_killed();
  raise(SIGKILL);
}

static void end_while_busy(void) {
  pthread_t thread;
  for (int i = 0; i < 3; i++)
    CHECK(pthread_create(&thread, NULL, churn_forever, NULL) == 0);
  keep_then_busy_exit();
  usleep(10000);
  exit(0);
}

static int status_of(void (*ending)(void)) {
  pid_t pid = fork();
  CHECK(pid >= 0);
  if (pid == 0)
    ending();
  int status;
  CHECK(waitpid(pid, &status, 0) == pid);
  return status;
}

// The process exits with status 0 when this, its last thread, returns.
static void *last_thread(void *arg) {
  CHECK(pthread_join(main_thread, NULL) == 0);
  keep_after_main_left();
  puts("ok");
  fflush(stdout);
  return arg;
}

int main(void) {
  churn(2000);
  CHECK(status_of(end_by_raw_exit) == 0);
  CHECK(status_of(end_by_quick_exit) == 0);
  CHECK(status_of(end_while_busy) == 0);
  int status = status_of(end_by_kill);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);

  main_thread = pthread_self();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, last_thread, NULL) == 0);
  pthread_exit(NULL);
}
