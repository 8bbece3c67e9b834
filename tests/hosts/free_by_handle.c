// Frees through a function that it has looked up in a library's handle, as users of ctypes do.
// Under another allocator that would be the wrong free.
// not-under: jemalloc tcmalloc mimalloc
// expect-live: take_and_give_back 0
#include <dlfcn.h>

#include "tests/hosts/host.h"

__attribute__((noinline)) static void take_and_give_back(void (*give_back)(void *)) {
  static void *blocks[200];
  for (int i = 0; i < 200; i++)
    blocks[i] = malloc(100000);
  for (int i = 0; i < 200; i++)
    give_back(blocks[i]);
}

int main(void) {
  void *library = dlopen("libm.so.6", RTLD_NOW);
  CHECK(library != NULL);
  take_and_give_back(dlsym(library, "free"));
  puts("ok");
}
