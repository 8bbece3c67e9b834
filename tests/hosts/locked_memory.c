// Locks all its memory, as real-time programs do, so that every reservation becomes resident.
// expect-live: keep_after_unlocking 134217728
// expect-live: churn 0

#include <dlfcn.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_after_unlocking)

static void work(void) {
  churn(2000);
}

int main(void) {
  struct rusage before, after;
  CHECK(getrusage(RUSAGE_SELF, &before) == 0);
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
    puts("note: locking memory is not permitted");
  work();
  run_in_child(work);
  CHECK(getrusage(RUSAGE_SELF, &after) == 0);
  // In KiB. Other allocators reserve that much themselves.
  CHECK(after.ru_maxrss - before.ru_maxrss < 16 << 10 || dlsym(RTLD_DEFAULT, "mallctl") ||
        dlsym(RTLD_DEFAULT, "tc_malloc") || dlsym(RTLD_DEFAULT, "mi_malloc"));
  CHECK(munlockall() == 0);
  keep_after_unlocking();
  puts("ok");
}
