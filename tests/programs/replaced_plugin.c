// Loads each plugin named on the command line where the one before it was. Built with -DKEEPER and
// -DFRAME_SIZE, it is a plugin: all have their call at one address, in frames of different sizes.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef KEEPER

static void *volatile block;

__attribute__((noinline)) static void KEEPER(void) {
  volatile char buffer[FRAME_SIZE];
  buffer[0] = 0;
  block = malloc(1000);
  (void)buffer[0];
}

void plugin_run(void) {
  KEEPER();
  __asm__ volatile("");
}

#else

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    void *plugin = dlopen(argv[i], RTLD_NOW);
    void (*run)(void) = plugin == NULL ? NULL : (void (*)(void))dlsym(plugin, "plugin_run");
    if (run == NULL)
      return 1;
    printf("%p\n", (void *)run);
    run();
    dlclose(plugin);
  }
  return 0;
}

#endif
