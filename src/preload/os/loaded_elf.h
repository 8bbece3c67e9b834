// Reads the modules that the loader has mapped. Safe inside malloc, unlike dlsym and
// dl_iterate_phdr, which take the loader's locks, may allocate, and clear a pending dlerror.
// The caller makes sure that the module stays loaded.
#ifndef PRELOAD_OS_LOADED_ELF_H
#define PRELOAD_OS_LOADED_ELF_H

#include <link.h>

#include "src/common/basics.h"

// NULL if no module occupies `address`.
const struct link_map *loaded_elf_containing(const void *address);

// This library, and the head of the loader's list, which is in the order that symbols are sought.
const struct link_map *loaded_elf_self(void);
const struct link_map *loaded_elf_first(void);

// The entry with which `module` defines the default version of `name`, or NULL.
const Elf64_Sym *loaded_elf_symbol(const struct link_map *module, const char *name);

// The same, but accepts any version of `name`. For functions that are alike in all versions.
const Elf64_Sym *loaded_elf_any_version(const struct link_map *module, const char *name);

// The version that follows `after`, or NULL.
const Elf64_Sym *loaded_elf_next_version(const struct link_map *module, const char *name,
                                         const Elf64_Sym *after);

// The address of such a definition, or NULL.
void *loaded_elf_address(const struct link_map *module, const Elf64_Sym *symbol);
void *loaded_elf_function(const struct link_map *module, const char *name);

// The slot through which `module` calls the function `name`, or NULL if it does not import it.
void **loaded_elf_import(const struct link_map *module, const char *name);

// A function of another module that is called through the PLT.
struct imported_call {
  const char *name;
  bool is_weak;
  void **slot;
};

void loaded_elf_each_call(const struct link_map *module,
                          void (*visit)(const struct imported_call *call, void *context),
                          void *context);

struct loaded_elf {
  const struct link_map *module;
  uintptr_t start, end;       // of all its segments, and the gaps between them
  uintptr_t eh_frame_header;  // or 0
  const Elf64_Phdr *segments; // none, if they are not mapped
  size_t segment_count;
};

// Describes the module that occupies `address`. Returns false if there is none.
bool loaded_elf_find(const void *address, struct loaded_elf *elf);

// Copies the GNU build id. Returns its size, or 0 if there is none.
size_t loaded_elf_build_id(const struct loaded_elf *elf, uint8_t *id, size_t capacity);

#endif
