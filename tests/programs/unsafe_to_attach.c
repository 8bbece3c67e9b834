// Waits for the end of its input where no tracer may use it, or never waits at all.
// usage: unsafe_to_attach seccomp|handler|busy|polling
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void wait_for_input(__attribute__((unused)) int signal) {
  char byte;
  _exit(write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 0);
}

static int spin(int polls) {
  struct epoll_event event = {.events = EPOLLIN};
  int set = epoll_create1(0);
  if (epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event) != 0 ||
      write(STDOUT_FILENO, "ready\n", 6) != 6)
    return 1;
  for (void *volatile block; !polls || epoll_wait(set, &event, 1, 0) == 0;)
    free(block = malloc(100));
  return 0;
}

int main(int argc, char **argv) {
  struct sock_filter kills_for_openat[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  if (argc > 1 && (strcmp(argv[1], "busy") == 0 || strcmp(argv[1], "polling") == 0))
    return spin(strcmp(argv[1], "polling") == 0);
  if (argc > 1 && strcmp(argv[1], "seccomp") == 0) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, kills_for_openat}) != 0)
      return 1;
    wait_for_input(0);
  }
  signal(SIGUSR1, wait_for_input);
  raise(SIGUSR1);
  return 1;
}
