// Finds the module at an address without taking a lock. Safe inside malloc.
#ifndef PRELOAD_OS_MODULE_SEARCH_H
#define PRELOAD_OS_MODULE_SEARCH_H

#include <link.h>

#include "src/common/basics.h"

struct module_place {
  const struct link_map *module;
  uintptr_t start, end;
};

// Returns false if no module occupies `address`.
bool module_search(uintptr_t address, struct module_place *place);

#endif
