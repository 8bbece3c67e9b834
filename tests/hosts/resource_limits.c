// Allocates with no descriptors, no file space and no address space to spare,
// and starts a copy of itself that has only 256 MiB of address space.
// may-lose-events: yes
// expect-live: keep_after_limits 134217728
// expect-live: keep_in_small_process 134217728
// expect-live: exhaust_memory 0
// expect-live: churn 0

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_after_limits)
DEFINE_KEEP(keep_in_small_process)

enum { MAX_BLOCKS = 8192 };
void *hoard[MAX_BLOCKS];

NOINLINE void exhaust_memory(void) {
  int count = 0;
  for (size_t size = 1 << 20; size >= 4096; size /= 4)
    while (count < MAX_BLOCKS && (hoard[count] = malloc(size)) != NULL)
      count++;
  CHECK(count > 0 && count < MAX_BLOCKS);
  while (count > 0)
    free(hoard[--count]);
}

int main(int argc, char **argv) {
  if (argc > 1) {
    keep_in_small_process();
    return 0;
  }

  rlim_t files = set_limit(RLIMIT_NOFILE, 0);
  rlim_t file_size = set_limit(RLIMIT_FSIZE, 0);
  churn(2000);
  set_limit(RLIMIT_FSIZE, file_size);
  set_limit(RLIMIT_NOFILE, files);

  rlim_t space = set_limit(RLIMIT_AS, 512 << 20);
  exhaust_memory();
  set_limit(RLIMIT_AS, space);

  pid_t pid = fork();
  if (pid == 0) {
    set_limit(RLIMIT_AS, 256 << 20);
    execl("/proc/self/exe", argv[0], "small", (char *)NULL);
    _exit(127);
  }
  expect_success(pid);
  keep_after_limits();
  puts("ok");
  return 0;
}
