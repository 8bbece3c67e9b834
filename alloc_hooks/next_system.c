#include "alloc_hooks/next_system.h"

#include <string.h>

#include "src/preload/os/loaded_elf.h"
#include "src/preload/tracker/mappings.h"

struct next_system next_system;

static const struct link_map *other_to_define(const char *name, const struct link_map *from) {
  for (const struct link_map *module = from; module != NULL; module = module->l_next)
    if (loaded_elf_symbol(module, name) != NULL && module != loaded_elf_self())
      return module;
  return NULL;
}

// It may be ahead of this library, if that was loaded late.
static const struct link_map *next_to_define(const char *name) {
  const struct link_map *module = other_to_define(name, loaded_elf_self());
  return module != NULL ? module : other_to_define(name, loaded_elf_first());
}

static void *find(const char *name) {
  const struct link_map *module = next_to_define(name);
  return module == NULL ? NULL : loaded_elf_function(module, name);
}

#define FIND(name)                                                                                 \
  if (next_system.name == NULL)                                                                    \
    next_system.name = find(#name);

void next_system_find(void) {
  EACH_SYSTEM_HOOK(FIND)
  EACH_THREAD_HELPER(FIND)
}

bool next_system_hook_adds(const char *name) {
  return strstr(name, "mmap") != NULL || strstr(name, "create") != NULL;
}

enum wire_allocator next_system_allocator_in(const struct link_map *module) {
  static const char *const marks[] = {[WIRE_ALLOCATOR_GLIBC] = "gnu_get_libc_version",
                                      [WIRE_ALLOCATOR_JEMALLOC] = "mallctl",
                                      [WIRE_ALLOCATOR_TCMALLOC] = "tc_malloc",
                                      [WIRE_ALLOCATOR_MIMALLOC] = "mi_malloc"};
  for (unsigned kind = WIRE_ALLOCATOR_GLIBC; module != NULL && kind < COUNT_OF(marks); kind++)
    if (loaded_elf_symbol(module, marks[kind]) != NULL)
      return kind;
  return WIRE_ALLOCATOR_UNKNOWN;
}

uint32_t next_system_find_allocator(void) {
  const struct link_map *first = loaded_elf_first(), *module = other_to_define("malloc", first);
  enum wire_allocator kind = next_system.allocator = next_system_allocator_in(module);
  struct loaded_elf elf;
  // The executable and libc map memory for other purposes too.
  if (module != first && kind > WIRE_ALLOCATOR_GLIBC &&
      loaded_elf_find(loaded_elf_function(module, "malloc"), &elf)) {
    next_system.allocator_start = elf.start;
    next_system.allocator_end = elf.end;
  }
  return (uint32_t)kind << WIRE_HELLO_ALLOCATOR_SHIFT;
}

void next_system_survey_allocator(void) {
  const struct link_map *module = loaded_elf_containing((void *)next_system.allocator_start);
  if (module != NULL && next_system.allocator == WIRE_ALLOCATOR_JEMALLOC)
    mappings_survey_slabs(loaded_elf_function(module, "mallctlnametomib"),
                          loaded_elf_function(module, "mallctlbymib"));
}
