// A mapped ELF file. Use it under fault_guard_run.
#ifndef SYMBOLS_ELF_FILE_H
#define SYMBOLS_ELF_FILE_H

#include <elfutils/libdw.h>
#include <gelf.h>

#include "src/base/memory.h"
#include "src/linux/host_files.h"
#include "src/symbols/build_id.h"

// All zeros is closed.
struct elf_file {
  Elf *elf;
  Dwarf *dwarf;
  int fd;
  bool owns_fd;
  struct stat status;
  void *mapping;         // libelf's, of the whole file; may be NULL
  ARRAY(void *) buffers; // what was unpacked for `elf` and `dwarf`
};

// Takes `fd`, which may be negative, if `owns_fd`. On failure the file is left closed.
bool elf_file_open(struct elf_file *file, int fd, bool owns_fd);

// Opens the symbols that `outer` carries in .gnu_debugdata (MiniDebugInfo).
bool elf_file_open_embedded(struct elf_file *file, const struct elf_file *outer);

void elf_file_close(struct elf_file *file);

// Lets go of the file without calling libelf or libdw, whose own memory is leaked.
void elf_file_abandon(struct elf_file *file);

// Whether this thread has failed to open or unpack a file for lack of memory, since it last asked.
bool elf_file_ran_out_of_memory(void);

// Whether the file has been written to since it was opened.
bool elf_file_changed(const struct elf_file *file);

struct build_id elf_file_build_id(const struct elf_file *file);
bool elf_file_has_dwarf(const struct elf_file *file);

// Sets `dwarf`, unpacking only the sections that naming an address needs.
bool elf_file_load_dwarf(struct elf_file *file);

// The path and id of the file into which dwz moved part of the loaded DWARF, or NULL.
const char *elf_file_shared_link(const struct elf_file *file, struct build_id *id);

#endif
