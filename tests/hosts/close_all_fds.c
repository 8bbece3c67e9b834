// Closes every inherited descriptor, as a daemon does, then reuses the numbers
// for sockets whose contents must stay exactly as it left them.
// expect-live: keep_before_close 134217728
// expect-live: keep_after_close 134217728
// expect-live: freed_after_close 0
// expect-live: churn 0

#include <string.h>
#include <sys/socket.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_before_close)
DEFINE_KEEP(keep_after_close)
DEFINE_KEEP(freed_after_close)

enum { SOCKETS = 64 };
static const char message[] = "queued message";

static void *worker(void *arg) {
  churn(2000);
  return arg;
}

int main(void) {
  keep_before_close();
  freed_after_close();
  closefrom(3);

  int fds[SOCKETS];
  for (int i = 0; i < SOCKETS; i += 2)
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, &fds[i]) == 0);
  for (int i = 0; i < SOCKETS; i++)
    CHECK(write(fds[i], message, sizeof message) == sizeof message);
  close(STDIN_FILENO);

  join_thread(start_thread(worker, NULL));
  free_blocks(freed_after_close_blocks);
  keep_after_close();

  for (int i = 0; i < SOCKETS; i++) {
    char got[256];
    CHECK(read(fds[i], got, sizeof got) == sizeof message);
    CHECK(memcmp(got, message, sizeof message) == 0);
  }
  // open returns the lowest free descriptor.
  CHECK(open("/dev/null", O_RDONLY) == STDIN_FILENO);
  puts("ok");
  return 0;
}
