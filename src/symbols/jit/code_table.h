// What code a runtime has had at which addresses, and when. Additions wait in a small buffer and
// are merged in batches into sorted runs; look-ups and removals see the buffer too.
#ifndef SYMBOLS_JIT_CODE_TABLE_H
#define SYMBOLS_JIT_CODE_TABLE_H

#include "src/base/interner.h"
#include "src/base/map.h"
#include "src/model/source_line.h"
#include "src/symbols/range_table.h"

enum {
  CODE_TABLE_MAX_ENTRIES = 1 << 23, // of code, and of lines
  CODE_TABLE_MAX_TEXT = 512 << 20,
  CODE_TABLE_MAX_NAME = 8192,
  CODE_TABLE_LEVELS = 6,
};

// Something happened between these two times, which are equal if the runtime said when.
struct moment {
  uint64_t earliest, latest;
};

// Applies from `offset` in its code up to the next.
struct code_line {
  uint32_t offset;
  int line;
  const char *file;
};

struct jit_code {
  uint64_t start;
  struct moment arrived;
  uint64_t removed_at; // 0 while it is there
  const char *name;
  uint32_t first_line, line_count; // in the table's `lines`
};

// Empty once `strings` is set and the rest is zero.
struct code_table {
  struct interner *strings;
  size_t text_size;
  ARRAY(struct jit_code) codes; // in order of arrival; the ranges' values are indexes
  ARRAY(struct code_line) lines;
  range_table pending;
  range_table levels[CODE_TABLE_LEVELS];
  uint64_t full_since; // when a limit was first passed, or 0: nothing is known after that
};

void code_table_free(struct code_table *table);

// The interned copy of up to `length` bytes of `text`.
const char *code_table_text(struct code_table *table, const char *text, size_t length);

// The code replaces whatever was at its addresses, from the time that it arrived.
void code_table_add(struct code_table *table, struct jit_code code, uint64_t size);

// The code that was last added at `address`, or NULL. It moves when more is added.
struct jit_code *code_table_newest(struct code_table *table, uint64_t address);

// Notes that the newest code at `start` went at `time`, and copies it to `*removed`.
// Returns false if none starts there.
bool code_table_remove(struct code_table *table, uint64_t start, uint64_t time,
                       struct jit_code *removed);

// As jit_names_resolve. Where the times leave several names possible, gives "first or second".
bool code_table_resolve(struct code_table *table, uint64_t address, uint64_t time,
                        struct source_line *line);

#endif
