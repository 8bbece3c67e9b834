// Finds the files that hold a binary's debug information. Use it under fault_guard_run.
#ifndef SYMBOLS_DEBUG_FILES_H
#define SYMBOLS_DEBUG_FILES_H

#include "src/symbols/download.h"
#include "src/symbols/elf_file.h"

struct debug_search {
  struct credentials reader;
  int root;          // the host's, or OWN_ROOT
  char *const *dirs; // the user's, NULL-ended
  char *path;        // of the binary, as the host knows it
  struct build_id build_id;
  struct downloader *downloader; // NULL if nothing may be downloaded
  struct build_id awaited;       // result: a file that was still being downloaded, if any
};

// Opens the separate debug file of `binary`, which is closed if it could not be had. Only a file
// with the right build id, or failing that the right checksum, will do.
bool debug_file_open(struct debug_search *search, const struct elf_file *binary,
                     struct elf_file *debug);

// Gives the DWARF of `file` the part that dwz moved into `shared`, if there is one. Returns false
// if that is missing: libdw would then go looking by itself, so the DWARF must not be used.
bool debug_file_attach_shared(struct debug_search *search, struct elf_file *file,
                              struct elf_file *shared);

#endif
