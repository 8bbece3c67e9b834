// Relies on glibc's checking allocator to catch an overrun, and on its mtrace to log a block.
// build: -fno-builtin
// expect-live: keep_blocks 134217728
// not-under: jemalloc tcmalloc mimalloc
#include <mcheck.h>
#include <signal.h>
#include <string.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_blocks)

static volatile size_t size = 0x123;

static void start_again_with_checks(char **arguments) {
  const char *before = getenv("LD_PRELOAD");
  char *preload;
  CHECK(asprintf(&preload, "%s libc_malloc_debug.so.0", before != NULL ? before : "") > 0);
  setenv("LD_PRELOAD", preload, 1);
  setenv("MALLOC_CHECK_", "3", 1);
  setenv("MALLOC_TRACE", "trace", 1);
  execv(arguments[0], arguments);
  CHECK(!"exec failed");
}

int main(__attribute__((unused)) int count, char **arguments) {
  if (getenv("MALLOC_TRACE") == NULL)
    start_again_with_checks(arguments);
  if (fork() == 0) {
    set_limit(RLIMIT_CORE, 0);
    volatile char *block = malloc(size);
    block[size] ^= 1;
    free((void *)block);
    _exit(0);
  }
  int status;
  CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);

  mtrace();
  free(malloc(size));
  muntrace();
  char trace[4096] = "";
  CHECK(read(open("trace", O_RDONLY), trace, sizeof trace - 1) > 0 && strstr(trace, " 0x123\n"));
  keep_blocks();
  puts("ok");
  return 0;
}
