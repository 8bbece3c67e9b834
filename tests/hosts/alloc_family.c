// Uses each less common allocation function, and checks alignment, usable size
// and the way each one reports failure.
// build: -fno-builtin
// not-under: jemalloc
// expect-live: keep_calloc 134217728
// expect-live: keep_reallocarray 134217728
// expect-live: keep_posix_memalign 134217728
// expect-live: keep_aligned_alloc 134217728
// expect-live: keep_memalign 134217728
// expect-live: keep_valloc 134217728
// expect-live: keep_pvalloc 134217728

#include <malloc.h>

#include "tests/hosts/host.h"

static volatile size_t half_range = SIZE_MAX / 2 + 1;

// Defines a function that allocates 2 * BLOCKS blocks; main frees half of them.
#define DEFINE_KEEP_BY(name, alignment, allocation)                                                \
  void *name##_blocks[2 * BLOCKS];                                                                 \
  NOINLINE void name(void) {                                                                       \
    for (int i = 0; i < 2 * BLOCKS; i++) {                                                         \
      void *block = NULL;                                                                          \
      CHECK(allocation);                                                                           \
      CHECK((uintptr_t)block % (alignment) == 0);                                                  \
      CHECK(malloc_usable_size(block) >= BLOCK_SIZE);                                              \
      name##_blocks[i] = block;                                                                    \
    }                                                                                              \
  }

DEFINE_KEEP_BY(keep_calloc, 16, block = calloc(BLOCK_SIZE / 8, 8))
DEFINE_KEEP_BY(keep_reallocarray, 16, block = reallocarray(NULL, BLOCK_SIZE / 8, 8))
DEFINE_KEEP_BY(keep_posix_memalign, 1 << 20, !posix_memalign(&block, 1 << 20, BLOCK_SIZE))
DEFINE_KEEP_BY(keep_aligned_alloc, 65536, block = aligned_alloc(65536, BLOCK_SIZE))
DEFINE_KEEP_BY(keep_memalign, 256, block = memalign(256, BLOCK_SIZE))
DEFINE_KEEP_BY(keep_valloc, 4096, block = valloc(BLOCK_SIZE))
DEFINE_KEEP_BY(keep_pvalloc, 4096, block = pvalloc(BLOCK_SIZE))

int main(void) {
  keep_calloc();
  keep_reallocarray();
  keep_posix_memalign();
  keep_aligned_alloc();
  keep_memalign();
  keep_valloc();
  keep_pvalloc();
  for (int i = 0; i < 2 * BLOCKS; i += 2) {
    free(keep_calloc_blocks[i]);
    free(keep_reallocarray_blocks[i]);
    free(keep_posix_memalign_blocks[i]);
    free(keep_aligned_alloc_blocks[i]);
    free(keep_memalign_blocks[i]);
    free(keep_valloc_blocks[i]);
    free(keep_pvalloc_blocks[i]);
  }

  void *block = NULL;
  CHECK(posix_memalign(&block, 24, BLOCK_SIZE) == EINVAL && block == NULL);
  CHECK(calloc(half_range, 2) == NULL);
  CHECK(malloc_usable_size(NULL) == 0);
  free(malloc(0));
  free(NULL);
  puts("ok");
  return 0;
}
