// Uses realloc to allocate, grow, shrink and free, and keeps blocks that
// realloc and reallocarray failed to enlarge.
// build: -fno-builtin
// not-under: jemalloc
// expect-live: keep_grown 134217728
// expect-live: keep_shrunk 134217728
// expect-live: keep_despite_failure 134217728
// expect-live: fail_to_enlarge 0
// expect-live: freed_by_zero_size 0

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_despite_failure)

char *grown[BLOCKS], *shrunk[BLOCKS];
static volatile size_t too_large = PTRDIFF_MAX - (1 << 20);
static volatile size_t half_range = SIZE_MAX / 2 + 1;

NOINLINE void keep_grown(void) {
  for (int i = 0; i < BLOCKS; i++) {
    grown[i] = realloc(NULL, 16);
    CHECK(grown[i] != NULL);
    grown[i][0] = i;
    for (size_t size = 32; size <= BLOCK_SIZE; size *= 2) {
      grown[i] = realloc(grown[i], size);
      CHECK(grown[i] != NULL && grown[i][0] == i);
    }
  }
}

NOINLINE void keep_shrunk(void) {
  for (int i = 0; i < BLOCKS; i++) {
    shrunk[i] = malloc(2 * BLOCK_SIZE);
    CHECK(shrunk[i] != NULL);
    shrunk[i][0] = i;
    for (int repeat = 0; repeat < 2; repeat++) {
      shrunk[i] = realloc(shrunk[i], BLOCK_SIZE);
      CHECK(shrunk[i] != NULL && shrunk[i][0] == i);
    }
  }
}

NOINLINE void fail_to_enlarge(void **blocks) {
  for (int i = 0; i < BLOCKS; i++) {
    errno = 0;
    CHECK(realloc(blocks[i], too_large) == NULL && errno == ENOMEM);
    // The product wraps to zero, which must not be taken as a request to free.
    errno = 0;
    CHECK(reallocarray(blocks[i], half_range, 2) == NULL && errno == ENOMEM);
  }
}

NOINLINE void freed_by_zero_size(void) {
  void *blocks[BLOCKS];
  for (int i = 0; i < BLOCKS; i++) {
    blocks[i] = malloc(BLOCK_SIZE);
    CHECK(blocks[i] != NULL);
  }
  for (int i = 0; i < BLOCKS; i++)
    free(realloc(blocks[i], 0));
}

int main(void) {
  keep_grown();
  keep_shrunk();
  keep_despite_failure();
  fail_to_enlarge(keep_despite_failure_blocks);
  freed_by_zero_size();
  puts("ok");
  return 0;
}
