// A host with no C++ runtime of its own loads a C++ plugin that throws
// exceptions and unwinds threads with pthread_exit and pthread_cancel.
// build: -ldl -Wl,--as-needed
// plugin: yes
// expect-live: keep_while_unwinding 134217728

#include <dlfcn.h>

#include "tests/hosts/host.h"

#ifdef PLUGIN

#include <stdexcept>
#include <string>

void *kept[BLOCKS];
static int destroyed;

extern "C" NOINLINE void keep_while_unwinding() {
  if (destroyed < BLOCKS) {
    kept[destroyed] = malloc(2 << 20);
    CHECK(kept[destroyed] != nullptr);
  }
}

struct Guard {
  ~Guard() {
    keep_while_unwinding();
    destroyed++;
  }
};

static void fail() {
  Guard guard;
  throw std::runtime_error(std::string(32768, 'x'));
}

static void *leave_by_exit(void *) {
  Guard guard;
  pthread_exit(nullptr);
}

static void *leave_by_cancel(void *) {
  Guard guard;
  for (;;)
    pause();
}

extern "C" void plugin_run() {
  int caught = 0;
  for (int i = 0; i < 500; i++) {
    try {
      fail();
    } catch (const std::runtime_error &) {
      caught++;
    }
  }
  CHECK(caught == 500 && destroyed == 500);

  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, leave_by_exit, nullptr) == 0);
  CHECK(pthread_join(thread, nullptr) == 0);
  CHECK(destroyed == 501);

  CHECK(pthread_create(&thread, nullptr, leave_by_cancel, nullptr) == 0);
  CHECK(pthread_cancel(thread) == 0);
  CHECK(pthread_join(thread, nullptr) == 0);
  CHECK(destroyed == 502);
}

#else

int main(int argc, char **argv) {
  CHECK(argc == 2);
  void *plugin = dlopen(argv[1], RTLD_NOW);
  CHECK(plugin != nullptr);
  auto run = reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_run"));
  CHECK(run != nullptr);
  run();
  puts("ok");
}

#endif
