// A pre-forking server: workers free the heap they inherited and build their
// own. Its fork handlers, registered before any constructor runs, allocate.
// not-under: jemalloc tcmalloc
// expect-live: keep_in_parent 134217728
// expect-live: keep_in_worker 402653184
// expect-live: freed_everywhere 0
// expect-live: churn 0

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_in_parent)
DEFINE_KEEP(keep_in_worker)
DEFINE_KEEP(freed_everywhere)

static void fork_handler(void) {
  churn(500);
}

static void register_handlers(void) {
  CHECK(pthread_atfork(fork_handler, fork_handler, fork_handler) == 0);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(void) = register_handlers;

int main(void) {
  keep_in_parent();
  freed_everywhere();
  for (int i = 0; i < 3; i++) {
    pid_t pid = fork();
    if (pid == 0) {
      free_blocks(keep_in_parent_blocks);
      free_blocks(freed_everywhere_blocks);
      keep_in_worker();
      exit(0);
    }
    expect_success(pid);
  }
  free_blocks(freed_everywhere_blocks);
  puts("ok");
  return 0;
}
