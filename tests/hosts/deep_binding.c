// A plugin loaded with RTLD_DEEPBIND keeps blocks from its constructor on, and frees through a
// pointer in its data. It gets libc's allocator, whichever the program has.
// plugin: yes
// expect-live: keep_while_loading 134217728
// expect-live: keep_in_plugin 134217728
// expect-live: freed_by_plugin 0
// expect-live: freed_through_handle 0
#include <dlfcn.h>
#include <malloc.h>

#include "tests/hosts/host.h"

#ifdef PLUGIN

DEFINE_KEEP(keep_while_loading)
DEFINE_KEEP(keep_in_plugin)

void (*volatile saved_free)(void *) = free;

__attribute__((constructor)) static void load(void) {
  keep_while_loading();
}

void release(void **blocks) {
  for (int i = 0; i < BLOCKS; i++)
    saved_free(blocks[i]);
}

// mallinfo2 is libc's here, and counts only libc's blocks.
size_t held_by_libc(void) {
  struct mallinfo2 usage = mallinfo2();
  return usage.hblkhd + usage.uordblks;
}

#else

DEFINE_KEEP(freed_by_plugin)
DEFINE_KEEP(freed_through_handle)

static void *find(void *handle, const char *name) {
  void *symbol = handle == NULL ? NULL : dlsym(handle, name);
  CHECK(symbol != NULL);
  return symbol;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  void *plugin = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND);
  size_t (*held_by_libc)(void) = find(plugin, "held_by_libc");
  ((void (*)(void))find(plugin, "keep_in_plugin"))();
  size_t held = held_by_libc();
  CHECK(held >= (size_t)2 * BLOCKS * BLOCK_SIZE);

  freed_by_plugin();
  if (held_by_libc() >= held + (size_t)BLOCKS * BLOCK_SIZE) { // the program has libc's too
    freed_through_handle();
    void (*libc_free)(void *) = find(dlopen("libc.so.6", RTLD_LAZY), "__libc_free");
    for (int i = 0; i < BLOCKS; i++)
      libc_free(freed_through_handle_blocks[i]);
    ((void (*)(void **))find(plugin, "release"))(freed_by_plugin_blocks);
  } else {
    free_blocks(freed_by_plugin_blocks);
  }
  puts("ok");
  return 0;
}

#endif
