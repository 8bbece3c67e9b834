// The function symbols of ELF files, by address. Use it under fault_guard_run.
#ifndef SYMBOLS_SYMBOL_TABLE_H
#define SYMBOLS_SYMBOL_TABLE_H

#include <gelf.h>

#include "src/symbols/range_table.h"

struct symbol {
  const char *name; // in the file's mapping; NULL if there is no symbol
  bool exported;
};

// All zeros is empty.
struct symbol_table {
  range_table sized;
  range_table labels; // assembly routines with no size, each up to the end of its section
  ARRAY(struct symbol) symbols;
};

// Adds the section of `type`, SHT_SYMTAB or SHT_DYNSYM. Returns false if `elf` is NULL or has none.
bool symbol_table_add(struct symbol_table *table, Elf *elf, unsigned type);
void symbol_table_sort(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

// Among aliases, gives the one that a programmer would call.
struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address);

#endif
