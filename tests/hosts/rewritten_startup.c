// Overwrites its arguments and environment to set its title, and hides the vDSO as
// record-and-replay tools do. Then it loads a plugin, which expects malloc to leave errno alone.
// plugin: yes
// expect-live: keep_in_plugin 134217728
// expect-live: keep_in_worker 134217728

#include <dlfcn.h>
#include <elf.h>
#include <string.h>

#include "tests/hosts/host.h"

#ifdef PLUGIN

DEFINE_KEEP(keep_in_plugin)

#else

DEFINE_KEEP(keep_in_worker)

int main(int argc, char **argv, char **variables) {
  CHECK(argc == 2);
  void *plugin = dlopen(argv[1], RTLD_NOW);
  CHECK(plugin != NULL);
  void (*keep_in_plugin)(void) = dlsym(plugin, "keep_in_plugin");

  for (; *variables != NULL; variables++)
    memset(*variables, 'x', strlen(*variables));
  memset(argv[1], 'x', strlen(argv[1]));
  for (Elf64_auxv_t *entry = (Elf64_auxv_t *)(variables + 1); entry->a_type != AT_NULL; entry++)
    if (entry->a_type == AT_SYSINFO_EHDR)
      entry->a_type = AT_IGNORE;

  errno = 0;
  keep_in_plugin();
  CHECK(errno == 0);
  run_in_child(keep_in_worker);
  puts("ok");
}

#endif
