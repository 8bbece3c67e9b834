// Loads a plugin that opens a path relative to its own $ORIGIN, then loads it
// with RTLD_DEEPBIND and passes heap blocks across the boundary both ways.
// build: -rdynamic -ldl
// plugin: yes
// not-under: jemalloc tcmalloc mimalloc
// expect-live: keep_in_host 134217728

#include <dlfcn.h>
#include <string.h>

#include "tests/hosts/host.h"

#ifdef PLUGIN

const char *side = "plugin";

const char *bound_side(void) {
  return side;
}

int open_beside_self(const char *name) {
  char path[512];
  snprintf(path, sizeof path, "$ORIGIN/%s", name);
  void *library = dlopen(path, RTLD_NOW);
  return library != NULL && dlclose(library) == 0;
}

void release(void **blocks) {
  free_blocks(blocks);
}

NOINLINE void keep_in_deep_plugin(void **blocks) {
  for (int i = 0; i < 2 * BLOCKS; i++) {
    blocks[i] = malloc(BLOCK_SIZE);
    CHECK(blocks[i] != NULL);
  }
}

#else

const char *side = "host";
void *plugin_blocks[2 * BLOCKS];

DEFINE_KEEP(keep_in_host)
DEFINE_KEEP(freed_by_deep_plugin)

static void *find(void *plugin, const char *name) {
  CHECK(plugin != NULL);
  void *symbol = dlsym(plugin, name);
  CHECK(symbol != NULL);
  return symbol;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  void *plugin = dlopen(argv[1], RTLD_NOW);
  int (*open_beside_self)(const char *) = find(plugin, "open_beside_self");
  CHECK(open_beside_self(basename(argv[1])));
  CHECK(dlclose(plugin) == 0);

  plugin = dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
  const char *(*bound_side)(void) = find(plugin, "bound_side");
  void (*release)(void **) = find(plugin, "release");
  void (*keep)(void **) = find(plugin, "keep_in_deep_plugin");
  CHECK(strcmp(bound_side(), "plugin") == 0);

  freed_by_deep_plugin();
  release(freed_by_deep_plugin_blocks);
  keep_in_host();
  keep(plugin_blocks);
  for (int i = BLOCKS; i < 2 * BLOCKS; i++)
    free(plugin_blocks[i]);
  puts("ok");
  return 0;
}

#endif
