// The names of the functions that DWARF describes. Use it under fault_guard_run.
#ifndef SYMBOLS_FUNCTION_NAMES_H
#define SYMBOLS_FUNCTION_NAMES_H

#include <elfutils/libdw.h>

#include "src/base/interner.h"
#include "src/base/map.h"
#include "src/model/source_line.h"
#include "src/symbols/symbol_table.h"

// Nesting of DWARF entries past this is taken for damage.
enum { MAX_NESTING = 256 };

// Empty once `strings` is set and the rest is zero.
struct function_names {
  struct interner *strings; // where results go
  struct map demangled;
  struct map scopes;
};

void function_names_free(struct function_names *names);

// Sets the two names of `line` from a DWARF function, from the symbol at its address, or from both.
// `function` is NULL if there is none; an inlined function has no symbol.
void function_names_get(struct function_names *names, Dwarf_Die *function, struct symbol symbol,
                        struct source_line *line);

#endif
