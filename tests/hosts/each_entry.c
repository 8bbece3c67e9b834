// Keeps small blocks from each standard function, some of which a C library builds on others.
// build: -fno-builtin
// expect-live: by_calloc 20480000
// expect-live: by_posix_memalign 20480000
// expect-live: by_memalign 20480000
// expect-live: by_realloc 20480000
// expect-total: 81920000
#include <malloc.h>

#include "tests/hosts/host.h"

enum { COUNT = 20000, SIZE = 1024 };

void *volatile kept;

NOINLINE static void by_calloc(void) {
  CHECK((kept = calloc(SIZE, 1)) != NULL);
}

NOINLINE static void by_posix_memalign(void) {
  CHECK(posix_memalign((void **)&kept, 64, SIZE) == 0);
}

NOINLINE static void by_memalign(void) {
  CHECK((kept = memalign(64, SIZE)) != NULL);
}

NOINLINE static void by_realloc(void) {
  CHECK((kept = realloc(NULL, SIZE)) != NULL);
}

int main(void) {
  for (int i = 0; i < COUNT; i++) {
    by_calloc();
    by_posix_memalign();
    by_memalign();
    by_realloc();
  }
  puts("ok");
  return 0;
}
