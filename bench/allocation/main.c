#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/allocation/allocation.h"
#include "include/heapprof.h"

// The child inherits the preloaded library, if there is one.
static void BM_StartProcess(struct bench_state *state) {
  free(allocate(64 << 20)); // a sample, as proof that the collector was listening
  char *command[] = {"/bin/true", NULL};
  while (bench_next(state, 1)) {
    pid_t child;
    int status;
    if (posix_spawn(&child, command[0], NULL, NULL, command, environ) != 0 ||
        waitpid(child, &status, 0) != child || status != 0)
      bench_fail("cannot run /bin/true");
  }
}

void bench_register_all(void) {
  register_threads(heapprof_find_api() != NULL);
  register_pairs();
  register_heaps();
  bench_register(&(struct bench){"BM_StartProcess", BM_StartProcess, .starts_threads = true});
}
