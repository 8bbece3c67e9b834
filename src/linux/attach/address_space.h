// The target's mappings and modules. Symbols are read from its memory, since after a week of
// running its files may have been replaced, or be out of our reach.
#ifndef LINUX_ATTACH_ADDRESS_SPACE_H
#define LINUX_ATTACH_ADDRESS_SPACE_H

#include "src/linux/attach/target.h"

struct region {
  uint64_t start, end, offset, inode;
  bool is_code;
  char *path; // as in /proc/PID/maps
};

enum module_role { MODULE_OTHER, MODULE_LIBC, MODULE_LOADER, MODULE_MUSL };

struct remote_module {
  uint64_t start, end;
  struct region first;
  enum module_role role; // libpthread counts as libc
};

struct address_space {
  const struct target *target;
  ARRAY(struct region) regions;
  ARRAY(struct remote_module) modules;
  // Each may be NULL.
  const struct remote_module *executable, *libc;
  bool has_loader, has_musl;
};

void address_space_read(struct address_space *space, const struct target *target);
void address_space_free(struct address_space *space);

// NULL if there is none.
const struct region *address_space_region(const struct address_space *space, uint64_t address);
const struct remote_module *address_space_module(const struct address_space *space,
                                                 uint64_t address);

// The address of what the module that begins at `start` exports under `name`, or 0.
uint64_t remote_symbol(const struct target *target, uint64_t start, const char *name);

// The same in the first module that has it.
uint64_t address_space_symbol(const struct address_space *space, const char *name);

// The address of these bytes in the module's code, or 0.
uint64_t remote_code_search(const struct address_space *space, const struct remote_module *module,
                            const void *bytes, size_t size);

#endif
