// Relies on errno being zero at start-up, unchanged by free and by successful
// allocation, and ENOMEM after a failed allocation.
// build: -fno-builtin
// not-under: mimalloc
// expect-live: check_errno 0

#include "tests/hosts/host.h"

static volatile size_t too_large = PTRDIFF_MAX - (1 << 20);

NOINLINE void *check_errno(void *arg) {
  for (int i = 0; i < 20000; i++) {
    size_t size = 16 + (size_t)i * 7919 % 65536;
    errno = EDOM;
    void *block = i % 2 ? malloc(size) : calloc(1, size);
    CHECK(block != NULL && errno == EDOM);
    block = realloc(block, size * 2);
    CHECK(block != NULL && errno == EDOM);
    free(block);
    CHECK(errno == EDOM);
    if (i % 1000 == 0)
      CHECK(malloc(too_large) == NULL && errno == ENOMEM);
  }
  return arg;
}

int main(void) {
  int errno_at_start = errno;
  check_errno(NULL);

  join_thread(start_thread(check_errno, NULL));
  CHECK(errno_at_start == 0);
  puts("ok");
  return 0;
}
