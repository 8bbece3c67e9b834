// Opens a plugin by a relative path, and has left that folder by the time that it allocates.
// plugin: yes
// expect-live: keep_in_plugin 134217728
#include <dlfcn.h>
#include <libgen.h>

#include "tests/hosts/host.h"

#ifdef PLUGIN
DEFINE_KEEP(keep_in_plugin)
#else
int main(int count, char **arguments) {
  CHECK(count == 2 && chdir(dirname(arguments[1])) == 0);
  void *plugin = dlopen("./relative_plugin.so", RTLD_NOW);
  CHECK(plugin != NULL && chdir("/") == 0);
  ((void (*)(void))dlsym(plugin, "keep_in_plugin"))();
  CHECK(dlclose(plugin) == 0);
  puts("ok");
  return 0;
}
#endif
