// The .dwo files of a binary built with -gsplit-dwarf. Use it under fault_guard_run.
#ifndef SYMBOLS_SPLIT_UNITS_H
#define SYMBOLS_SPLIT_UNITS_H

#include <elfutils/libdw.h>

#include "src/linux/host_files.h"

// The places where libdw looks for one unit. All zeros for a unit that is not split.
struct split_files {
  struct {
    char *path;
    struct stat status;
  } places[3];
};

// Sets `*unit` to the full unit behind `skeleton`, whose DWARF was read from `dwarf_fd`.
// Returns false if it is missing, belongs to another build or is not for `reader` to see.
bool split_unit_open(struct split_files *files, const struct credentials *reader, int dwarf_fd,
                     Dwarf_Die *skeleton, Dwarf_Die *unit);

// Whether a file was written to since then, as happens when its source is compiled again.
bool split_files_changed(const struct split_files *files);

void split_files_free(struct split_files *files);

#endif
