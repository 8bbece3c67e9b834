// Confines itself to the system calls that it and the allocator need. Any other
// call first fails with EPERM and, in a second stage, ends the process.
// run-flags: --transport shm
// expect-live: keep_before_filter 134217728

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_before_filter)

#define ALLOW(name)                                                                                \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                           \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void confine(unsigned otherwise) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      ALLOW(brk),
      ALLOW(mmap),
      ALLOW(munmap),
      ALLOW(mremap),
      ALLOW(mprotect),
      ALLOW(madvise),
      ALLOW(futex),
      ALLOW(getrandom),
      ALLOW(clock_gettime),
      ALLOW(write),
      ALLOW(prctl),
      ALLOW(exit),
      ALLOW(exit_group),
      BPF_STMT(BPF_RET | BPF_K, otherwise),
  };
  struct sock_fprog program = {sizeof filter / sizeof filter[0], filter};
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(void) {
  setvbuf(stdout, NULL, _IONBF, 0);
  keep_before_filter();
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);

  confine(SECCOMP_RET_ERRNO | EPERM);
  churn(5000);
  puts("first stage passed");

  confine(SECCOMP_RET_KILL_PROCESS);
  churn(5000);
  puts("ok");
  return 0;
}
