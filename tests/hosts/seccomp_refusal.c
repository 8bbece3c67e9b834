// Installs a filter under which the system calls of sockets and descriptors fail with EPERM.
// expect-live: keep_under_filter 134217728
// expect-live: freed_under_filter 0
// expect-live: churn 0
// expect-warning: could not be followed

#include "tests/hosts/filter.h"

DEFINE_KEEP(keep_under_filter)
DEFINE_KEEP(freed_under_filter)

static void work(void) {
  churn(5000);
}

int main(void) {
  freed_under_filter();
  const long refused[] = {SYS_sendto, SYS_sendmsg, SYS_socket, SYS_socketpair,   SYS_connect,
                          SYS_fstat,  SYS_getpid,  SYS_fcntl,  SYS_memfd_create, SYS_prctl};
  for (size_t i = 0; i < sizeof refused / sizeof refused[0]; i++)
    filter_call(refused[i], SECCOMP_RET_ERRNO | EPERM);
  free_blocks(freed_under_filter_blocks);
  work();
  run_in_child(work);
  keep_under_filter();
  puts("ok");
}
