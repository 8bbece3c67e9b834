// Reads a jitdump, as the Linux source specifies it in tools/perf/Documentation.
#ifndef SYMBOLS_JIT_JITDUMP_H
#define SYMBOLS_JIT_JITDUMP_H

#include "src/symbols/jit/code_table.h"
#include "src/symbols/jit/tick_clock.h"

// Only this much of a record is read. The rest is machine code.
enum { JITDUMP_MAX_RECORD = 1 << 20 };

// The reader's place in the format. All zeros is the start of a file.
struct jitdump {
  int64_t clock_offset; // as in host_identity
  enum { JITDUMP_AT_START, JITDUMP_IN_RECORDS, JITDUMP_INVALID } state;
  bool stamped_in_ticks, foreign_machine;
  struct tick_clock clock;
  uint64_t line_bias; // what the writer adds to the addresses of lines
  struct {
    uint64_t code_start;
    uint32_t first, count;
  } lines; // of the code that comes next
};

// Adds the whole records in `bytes`; `written` stands in for time stamps that are of no use.
// Returns how far on the next record is, which is beyond `size` after a long one.
uint64_t jitdump_parse(struct jitdump *dump, struct code_table *table, const char *bytes,
                       size_t size, struct moment written);

#endif
