// Starts a copy of itself that looks for signal handlers, timers, threads, children and descriptors
// that it did not make, and that must print nothing.
// expect-live: keep_unobserved 134217728

#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_unobserved)

static void check_out_of_the_way(int fd) {
  CHECK(fd >= 100 && (fcntl(fd, F_GETFD) & FD_CLOEXEC));
}

static void check_file_has(const char *path, const char *wanted) {
  char text[8192] = "";
  int fd = open(path, O_RDONLY);
  CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0 && strstr(text, wanted) != NULL);
}

static void look_around(void) {
  churn(2000);
  sigset_t blocked = {0};
  CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && sigisemptyset(&blocked));
  check_file_has("/proc/self/status", "SigCgt:\t0000000000000000\n");
  check_file_has("/proc/self/status", "Threads:\t1\n");
  stack_t alternate;
  CHECK(sigaltstack(NULL, &alternate) == 0 && alternate.ss_flags == SS_DISABLE);
  for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
    struct itimerval timer;
    CHECK(getitimer(which, &timer) == 0 && !timerisset(&timer.it_value));
  }
  CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
  each_descriptor(check_out_of_the_way);
}

int main(int argc, char **argv) {
  if (argc > 1) {
    look_around();
    run_in_child(look_around);
    keep_unobserved();
    return 0;
  }
  int ends[2];
  CHECK(pipe2(ends, O_CLOEXEC) == 0);
  pid_t pid = fork();
  if (pid == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    execl(argv[0], argv[0], "look", (char *)NULL);
    _exit(127);
  }
  close(ends[1]);
  char output[256] = "";
  ssize_t size = read(ends[0], output, sizeof output - 1);
  fputs(output, stderr);
  CHECK(size == 0);
  expect_success(pid);
  puts("ok");
}
