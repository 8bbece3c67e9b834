// Uses jemalloc's functions wherever it finds them, as BoringSSL and folly do.
// expect-live: keep_by_best_means 134217728
// expect-live: freed_by_sdallocx 0

#include <dlfcn.h>
#include <stdbool.h>

#include "tests/hosts/host.h"

__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);

enum { MALLOCX_ZERO = 0x40, MALLOCX_PAGE_ALIGNED = 12 };

DEFINE_KEEP(freed_by_sdallocx)
char *kept[BLOCKS];

NOINLINE void keep_by_best_means(void) {
  for (int i = 0; i < BLOCKS; i++) {
    kept[i] = mallocx != NULL ? mallocx(BLOCK_SIZE, MALLOCX_ZERO | MALLOCX_PAGE_ALIGNED)
                              : calloc(1, BLOCK_SIZE);
    CHECK(kept[i] != NULL && kept[i][BLOCK_SIZE - 1] == 0);
    CHECK(mallocx == NULL || (uintptr_t)kept[i] % 4096 == 0);
  }
}

int main(void) {
  bool has_jemalloc = dlsym(RTLD_DEFAULT, "mallctl") != NULL;
  // A look-up finds no jemalloc that is not there.
  CHECK(!dlsym(RTLD_DEFAULT, "xallocx") == !has_jemalloc);
  keep_by_best_means();
  freed_by_sdallocx();
  for (int i = 0; i < BLOCKS; i++) {
    if (sdallocx != NULL)
      sdallocx(freed_by_sdallocx_blocks[i], BLOCK_SIZE, 0);
    else
      free(freed_by_sdallocx_blocks[i]);
  }
  puts("ok");
}
