// Does what its arguments say, in pairs of a verb and an object, to builds of named_plugin.c.
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

static void *plugin;

static bool load(const char *path) {
  if (plugin != NULL)
    dlclose(plugin);
  plugin = dlopen(path, RTLD_NOW);
  return plugin != NULL;
}

static bool load_from_memory(const char *path) {
  int file = open(path, O_RDONLY), memory = memfd_create("plugin", 0);
  char name[32];
  snprintf(name, sizeof name, "/proc/self/fd/%d", memory);
  return sendfile(memory, file, NULL, 1 << 30) > 0 && load(name);
}

static __attribute__((noinline)) bool allocate(size_t size) {
  void (*const *function)(size_t) = dlsym(plugin, "plugin_allocate");
  if (function != NULL)
    (*function)(size);
  return function != NULL;
}

static bool continue_in_child(void) {
  int status;
  if (fork() != 0)
    _exit(wait(&status) > 0 && status == 0 ? 0 : 1);
  return true;
}

static bool perform(const char *verb, const char *object) {
  if (strcmp(verb, "load") == 0)
    return load(object);
  if (strcmp(verb, "load-from-memory") == 0)
    return load_from_memory(object);
  if (strcmp(verb, "allocate") == 0)
    return allocate(strtoul(object, NULL, 10));
  if (strcmp(verb, "shell") == 0)
    return system(object) == 0;
  if (strcmp(verb, "chroot") == 0)
    return chroot(object) == 0 && chdir("/") == 0;
  if (strcmp(verb, "fork") == 0)
    return continue_in_child();
  if (strcmp(verb, "sleep-ms") == 0)
    return usleep(strtoul(object, NULL, 10) * 1000) == 0;
  return false;
}

int main(int argc, char **argv) {
  for (int i = 1; i + 1 < argc; i += 2)
    if (!perform(argv[i], argv[i + 1]))
      err(1, "%s %s", argv[i], argv[i + 1]);
  _exit(0); // the plugin's destructors may have been truncated away
}
