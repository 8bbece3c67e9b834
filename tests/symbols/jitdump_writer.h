// Writes a jitdump. No runtime that Debian packages moves code or stamps it with the processor's
// counter, so tests of those write their own, from the specification and not from the reader.
#ifndef TESTS_SYMBOLS_JITDUMP_WRITER_H
#define TESTS_SYMBOLS_JITDUMP_WRITER_H

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/symbols/jit/tick_clock.h"

#define PUT(file, type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, file)

static inline void dump_header(FILE *file, bool ticks, uint32_t padding) {
  PUT(file, uint32_t, 0x4A695444, 1, 40, TICK_MACHINE, padding, (uint32_t)getpid());
  PUT(file, uint64_t, 0, ticks);
  fflush(file);
}

static inline void dump_record(FILE *file, uint32_t type, size_t payload, uint64_t stamp) {
  PUT(file, uint32_t, type, (uint32_t)(16 + payload));
  PUT(file, uint64_t, stamp);
}

static inline void dump_load(FILE *file, uint64_t stamp, uint64_t start, uint64_t size,
                             const char *name) {
  dump_record(file, 0, 40 + strlen(name) + 1 + size, stamp);
  PUT(file, uint32_t, (uint32_t)getpid(), (uint32_t)getpid());
  PUT(file, uint64_t, start, start, size, 0);
  fwrite(name, strlen(name) + 1, 1, file);
  for (uint64_t i = 0; i < size; i++)
    fputc(0xcc, file);
  fflush(file);
}

static inline void dump_move(FILE *file, uint64_t stamp, uint64_t from, uint64_t to,
                             uint64_t size) {
  dump_record(file, 1, 48, stamp);
  PUT(file, uint32_t, (uint32_t)getpid(), (uint32_t)getpid());
  PUT(file, uint64_t, to, from, to, size, 0);
  fflush(file);
}

struct dump_line {
  uint64_t address;
  uint32_t line;
  const char *file;
};

static inline void dump_lines(FILE *file, uint64_t start, const struct dump_line *lines,
                              size_t count) {
  size_t size = 16;
  for (size_t i = 0; i < count; i++)
    size += 16 + strlen(lines[i].file) + 1;
  dump_record(file, 2, size, 1);
  PUT(file, uint64_t, start, count);
  for (size_t i = 0; i < count; i++) {
    PUT(file, uint64_t, lines[i].address);
    PUT(file, uint32_t, lines[i].line, 0);
    fwrite(lines[i].file, strlen(lines[i].file) + 1, 1, file);
  }
  fflush(file);
}

#endif
