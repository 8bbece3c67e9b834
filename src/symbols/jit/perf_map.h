// Reads a perf map: lines of "START SIZE name", in hexadecimal.
#ifndef SYMBOLS_JIT_PERF_MAP_H
#define SYMBOLS_JIT_PERF_MAP_H

#include "src/symbols/jit/code_table.h"

// Adds the whole lines in `text`, which were written at `written`, and skips malformed ones.
// Returns the number of bytes used.
size_t perf_map_parse(struct code_table *table, const char *text, size_t size,
                      struct moment written);

#endif
