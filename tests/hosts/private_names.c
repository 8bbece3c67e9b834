// Calls an allocator's private names, of which one was bound before a deeply bound plugin came.
// expect-live: take_and_give_back 0
#include <dlfcn.h>

#include "tests/hosts/host.h"

__attribute__((noinline)) static void take_and_give_back(void *(*take)(size_t),
                                                         void (*give_back)(void *)) {
  static void *blocks[200];
  for (int i = 0; i < 200; i++)
    blocks[i] = take(100000);
  for (int i = 0; i < 200; i++)
    give_back(blocks[i]);
}

int main(void) {
  void *give_back = dlsym(RTLD_DEFAULT, "__libc_free");
  CHECK(dlopen("libm.so.6", RTLD_NOW | RTLD_DEEPBIND) != NULL);
  take_and_give_back(dlsym(RTLD_DEFAULT, "__libc_malloc"), give_back);
  puts("ok");
}
