// Loads and unloads a plugin that allocates in its constructor and destructor, while another thread
// allocates.
// plugin: yes
// expect-live: keep_in_plugin 134217728
// expect-live: hold_while_loaded 0

#include <dlfcn.h>
#include <stdatomic.h>

#include "tests/hosts/host.h"

#ifdef PLUGIN

void *held;

__attribute__((constructor)) static void hold_while_loaded(void) {
  held = malloc(BLOCK_SIZE);
  CHECK(held != NULL);
}

__attribute__((destructor)) static void release(void) {
  free(held);
  churn(20);
}

void keep_in_plugin(void **block) {
  *block = malloc(BLOCK_SIZE);
  CHECK(*block != NULL);
}

#else

static atomic_bool done;
void *kept[BLOCKS];

static void *allocate(void *argument) {
  for (; !done; usleep(100))
    churn(100);
  return argument;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  pthread_t thread = start_thread(allocate, NULL);
  for (int i = 0; i < BLOCKS; i++) {
    void *plugin = dlopen(argv[1], RTLD_NOW);
    CHECK(plugin != NULL);
    ((void (*)(void **))dlsym(plugin, "keep_in_plugin"))(&kept[i]);
    CHECK(dlclose(plugin) == 0);
  }
  done = 1;
  join_thread(thread);
  puts("ok");
}

#endif
