// Links an allocator that builds each entry point on another of its exports, some of them through
// many calls. A block must count once.
// library: yes
// build: -O0 -fno-builtin
// expect-live: keep_by_malloc 67108864
// expect-live: keep_by_calloc 67108864
// expect-live: keep_by_realloc 67108864
// expect-live: keep_by_posix_memalign 67108864

#include <malloc.h>
#include <string.h>

#include "tests/hosts/host.h"

#ifdef LIBRARY

void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

void *memalign(size_t alignment, size_t size) {
  return __libc_memalign(alignment, size);
}

void free(void *block) {
  __libc_free(block);
}

static void *through_layers(int layers, size_t alignment, size_t size) {
  return layers == 0 ? memalign(alignment, size) : through_layers(layers - 1, alignment, size);
}

void *malloc(size_t size) {
  return memalign(16, size);
}

void *calloc(size_t count, size_t size) {
  void *block = malloc(count * size);
  return block == NULL ? NULL : memset(block, 0, count * size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
  *block = through_layers(8, alignment, size);
  return *block == NULL ? ENOMEM : 0;
}

void *realloc(void *old, size_t size) {
  void *block = malloc(size);
  if (block != NULL && old != NULL) {
    size_t held = malloc_usable_size(old);
    memcpy(block, old, held < size ? held : size);
    free(old);
  }
  return block;
}

#else

// Small blocks, since one that is sampled at both levels would hide the double count.
enum { COUNT = 1 << 16, SIZE = 1 << 10 };

#define DEFINE_KEEP_SMALL(name, allocation)                                                        \
  void *name##_blocks[COUNT];                                                                      \
  NOINLINE void name(void) {                                                                       \
    for (void **block = name##_blocks; block < name##_blocks + COUNT; block++)                     \
      CHECK(allocation);                                                                           \
  }

DEFINE_KEEP_SMALL(keep_by_malloc, *block = malloc(SIZE))
DEFINE_KEEP_SMALL(keep_by_calloc, *block = calloc(1, SIZE))
DEFINE_KEEP_SMALL(keep_by_realloc, *block = realloc(malloc(SIZE / 2), SIZE))
DEFINE_KEEP_SMALL(keep_by_posix_memalign, posix_memalign(block, 64, SIZE) == 0)

int main(void) {
  keep_by_malloc();
  keep_by_calloc();
  keep_by_realloc();
  keep_by_posix_memalign();
  puts("ok");
}

#endif
