// Decodes the three forms of a code object's table of lines. Safe inside malloc, for any bytes.
#ifndef PRELOAD_PYTHON_LINE_TABLE_H
#define PRELOAD_PYTHON_LINE_TABLE_H

#include "src/common/basics.h"

struct line_table {
  unsigned minor; // of the version that wrote it
  const uint8_t *bytes;
  size_t size;
  int32_t first_line;
};

// The line of the instruction that is `offset` bytes into the bytecode. One that has no line of its
// own gets that of the nearest before it.
uint32_t line_table_find(const struct line_table *table, uint64_t offset);

#endif
