// One thread loads and unloads a plugin while others allocate from code that is in no module, so
// that each of their samples searches all modules. That code is mapped again and again, and so at
// times just where the plugin was, while the loader still lists it.
// plugin: yes
// build: tests/stacks/odd_frames.c
// expect-live: keep_blocks 134217728
#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "tests/hosts/host.h"
#include "tests/stacks/chain.h"

#ifndef PLUGIN
DEFINE_KEEP(keep_blocks)

static atomic_bool done;

static void allocate_some(void) {
  churn(10);
}

static void *allocate(void *unused) {
  while (!done)
    through_generated_code(allocate_some, 8);
  return unused;
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  mallopt(M_TRIM_THRESHOLD, 0); // so that the loader's records are unmapped when they can be
  pthread_t first = start_thread(allocate, NULL), second = start_thread(allocate, NULL);
  for (int round = 0; round < 1000; round++) {
    void *plugin = dlopen(arguments[1], RTLD_NOW);
    CHECK(plugin != NULL && dlclose(plugin) == 0);
  }
  done = true;
  join_thread(first);
  join_thread(second);
  keep_blocks();
  puts("ok");
  return 0;
}
#endif
