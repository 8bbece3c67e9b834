// Confines itself to the system calls that it and the allocator need. Any other
// call first fails with EPERM and, in a second stage, ends the process.
// run-flags: --transport shm
// expect-live: keep_before_filter 134217728

#include "tests/hosts/filter.h"

DEFINE_KEEP(keep_before_filter)

#define ALLOW(name)                                                                                \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), FILTER_RETURN(SECCOMP_RET_ALLOW)

static void confine(unsigned otherwise) {
  struct sock_filter filter[] = {
      FILTER_LOAD(nr), ALLOW(brk),     ALLOW(mmap),  ALLOW(munmap),     ALLOW(mremap),
      ALLOW(mprotect), ALLOW(madvise), ALLOW(futex), ALLOW(getrandom),  ALLOW(clock_gettime),
      ALLOW(write),    ALLOW(prctl),   ALLOW(exit),  ALLOW(exit_group), FILTER_RETURN(otherwise),
  };
  FILTER_INSTALL(filter);
}

int main(void) {
  setvbuf(stdout, NULL, _IONBF, 0);
  keep_before_filter();

  confine(SECCOMP_RET_ERRNO | EPERM);
  churn(5000);
  puts("first stage passed");

  confine(SECCOMP_RET_KILL_PROCESS);
  churn(5000);
  puts("ok");
  return 0;
}
