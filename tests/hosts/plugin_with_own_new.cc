// A program with no C++ runtime loads a plugin that has its own operator new and delete.
// build: -Wl,--as-needed
// plugin: yes
// not-under: jemalloc tcmalloc mimalloc
// expect-live: keep_in_plugin 134217728

#include <dlfcn.h>

#include "tests/hosts/host.h"

#ifdef PLUGIN

static volatile int news;
char *kept[BLOCKS];

NOINLINE void *operator new(size_t size) {
  news = news + 1;
  return calloc(1, size);
}

NOINLINE void operator delete(void *block) noexcept {
  free(block);
}

extern "C" void keep_in_plugin() {
  for (char *&block : kept)
    block = new char[BLOCK_SIZE];
  CHECK(news >= BLOCKS);
}

#else

int main(int argc, char **argv) {
  CHECK(argc == 2);
  void *plugin = dlopen(argv[1], RTLD_LAZY);
  CHECK(plugin != nullptr);
  reinterpret_cast<void (*)()>(dlsym(plugin, "keep_in_plugin"))();
  puts("ok");
}

#endif
