// What only the executable's file holds: its full symbol table and its comments. Safe inside
// malloc.
#ifndef PRELOAD_PATCH_EXECUTABLE_FILE_H
#define PRELOAD_PATCH_EXECUTABLE_FILE_H

#include "src/preload/os/loaded_elf.h"

struct executable_file {
  const char *bytes;
  size_t size;
  const Elf64_Shdr *sections;
  size_t section_count;
};

// Returns false if the file cannot be read, or is not the one that `loaded` came from.
bool executable_file_open(struct executable_file *file, const struct loaded_elf *loaded);
void executable_file_close(struct executable_file *file);

// Visits each function of the full symbol table. Returns false if that has been stripped.
bool executable_file_each_function(const struct executable_file *file,
                                   void (*visit)(const char *name, const Elf64_Sym *symbol,
                                                 void *context),
                                   void *context);

// Whether `text` is among the constants or the comments.
bool executable_file_mentions(const struct executable_file *file, const char *text);

#endif
