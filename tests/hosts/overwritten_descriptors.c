// Puts a socket of its own over every descriptor that it did not open, then forks. Each number
// must stay open, and nothing may be written to the socket.
// expect-live: keep_in_child 134217728
// expect-live: keep_in_parent 134217728
// expect-live: churn 0

#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_in_child)
DEFINE_KEEP(keep_in_parent)

static int ends[2], taken[64], taken_count;

static void take(int fd) {
  if (fd != ends[0] && fd != ends[1]) {
    CHECK(taken_count < 64 && dup2(ends[0], fd) == fd);
    taken[taken_count++] = fd;
  }
}

static void check_untouched(void) {
  struct stat ours, found;
  CHECK(fstat(ends[0], &ours) == 0);
  for (int i = 0; i < taken_count; i++)
    CHECK(fstat(taken[i], &found) == 0 && found.st_ino == ours.st_ino);
  char byte;
  CHECK(recv(ends[1], &byte, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
}

static void work_in_child(void) {
  churn(2000);
  keep_in_child();
  check_untouched();
}

int main(void) {
  churn(100);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  each_descriptor(take);
  run_in_child(work_in_child);
  churn(20000);
  keep_in_parent();
  check_untouched();
  puts("ok");
}
