// Finds the source lines and inlined calls at an address. It reads the head of every compilation
// unit once, and the rest of only those that an address falls in. Use it under fault_guard_run.
#ifndef SYMBOLS_DEBUG_INFO_H
#define SYMBOLS_DEBUG_INFO_H

#include "src/symbols/elf_file.h"
#include "src/symbols/function_names.h"

struct debug_unit;

// All zeros is empty.
struct debug_info {
  const struct credentials *reader;
  int fd;
  ARRAY(struct debug_unit) units;
  range_table unit_ranges;
};

// `file` has its DWARF loaded. It and `reader` outlast `info`.
void debug_info_index(struct debug_info *info, const struct elf_file *file,
                      const struct credentials *reader);
void debug_info_free(struct debug_info *info);

// Fills `lines`, innermost first, and returns how many. `symbol` is the one at `address`.
size_t debug_info_resolve(struct debug_info *info, struct function_names *names, uint64_t address,
                          struct symbol symbol, struct source_line lines[MAX_NESTING]);

#endif
