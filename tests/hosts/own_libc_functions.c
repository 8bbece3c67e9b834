// Defines libc functions of its own, as shells, sandboxes and time fakers do. They are not ready to
// be called from malloc, or before main.
// build: -rdynamic
// not-under: jemalloc tcmalloc mimalloc
// expect-live: keep_beside_own_functions 134217728

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_beside_own_functions)

#define DEFINE_FORBIDDEN(name)                                                                     \
  void own_##name(void) __asm__(#name);                                                            \
  void own_##name(void) {                                                                          \
    CHECK(!#name " is not called");                                                                \
  }

DEFINE_FORBIDDEN(clock_gettime)
DEFINE_FORBIDDEN(close)
DEFINE_FORBIDDEN(connect)
DEFINE_FORBIDDEN(dl_iterate_phdr)
DEFINE_FORBIDDEN(dlsym)
DEFINE_FORBIDDEN(fopen)
DEFINE_FORBIDDEN(getenv)
DEFINE_FORBIDDEN(getpid)
DEFINE_FORBIDDEN(mmap)
DEFINE_FORBIDDEN(open)
DEFINE_FORBIDDEN(pthread_getattr_np)
DEFINE_FORBIDDEN(pthread_mutex_lock)
DEFINE_FORBIDDEN(send)
DEFINE_FORBIDDEN(socket)
DEFINE_FORBIDDEN(syscall)
DEFINE_FORBIDDEN(write)

static void work(void) {
  churn(2000);
}

int main(void) {
  work();
  run_in_child(work);
  keep_beside_own_functions();
  puts("ok");
}
