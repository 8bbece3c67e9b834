// The executable and libraries that stacks refer to, each kept as its wire record.
// Safe inside malloc. The caller holds the tracker's lock.
//
// dlclose is noticed without wrapping it: the loader frees its record of a module as it unloads it,
// so that record's address goes into the ledger.
#ifndef PRELOAD_LEDGER_MODULE_TABLE_H
#define PRELOAD_LEDGER_MODULE_TABLE_H

#include "include/heapprof_wire.h"
#include "src/preload/ledger/ledger.h"

struct module_table {
  struct ledger *ledger;
  const struct link_map *vdso;
  uintptr_t loader; // where it starts, or 0
  bool confined;    // system calls for paths are not allowed
  uint32_t count;   // ids run from 1 to this
  uint32_t unloads; // counted by the caller
  char *space;      // for more records
  size_t space_left;
  char directory[WIRE_MAX_PATH]; // the working directory when last seen
  struct wire_module *records[WIRE_MAX_MODULES + 1];
};

// Adds the modules loaded so far, so that the collector can open them before they are deleted.
// Only for start-up, when no thread can be unloading one.
void module_table_add_loaded(struct module_table *table);

// Finds or adds the module of each frame, or gives 0. The frames are on the caller's own stack, so
// their modules cannot be unloaded meanwhile.
void module_table_identify(struct module_table *table, const uint64_t *frames, size_t depth,
                           uint16_t *ids);

#endif
