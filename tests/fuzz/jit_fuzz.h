// What the targets for perf maps and jitdumps share: a file must give the same names whether it is
// read at once or as it grows.
#ifndef TESTS_FUZZ_JIT_FUZZ_H
#define TESTS_FUZZ_JIT_FUZZ_H

#include <string.h>

#include "src/base/interner.h"
#include "src/symbols/jit/code_table.h"
#include "tests/fuzz/fuzz.h"

typedef uint64_t jit_parser(struct code_table *table, bool from_start, const char *bytes,
                            size_t size);

// Each piece is copied, so that reading past its end is caught.
static inline void feed(jit_parser *parse, struct code_table *table, const uint8_t *data,
                        size_t size, size_t step) {
  for (size_t offset = 0, end = 0; end < size;) {
    end = min_u64(end + step, size);
    if (offset < end) {
      char *piece = must_copy(data + offset, end - offset);
      offset += parse(table, offset == 0, piece, end - offset);
      free(piece);
    }
  }
}

// Returns how many pieces of code the file names.
static inline size_t check_jit_parser(jit_parser *parse, const uint8_t *data, size_t size) {
  struct interner strings = {0};
  struct code_table whole = {.strings = &strings}, grown = {.strings = &strings};
  feed(parse, &whole, data, size, size);
  feed(parse, &grown, data, size, size / 5 + 1);
  if (whole.codes.count != grown.codes.count)
    abort();
  ARRAY_EACH(code, whole.codes) {
    struct source_line a = {0}, b = {0};
    code_table_resolve(&whole, code->start, code->arrived.earliest, &a);
    code_table_resolve(&grown, code->start, code->arrived.earliest, &b);
    if (a.function != b.function || a.file != b.file || a.line != b.line)
      abort();
  }
  size_t count = whole.codes.count;
  code_table_free(&whole);
  code_table_free(&grown);
  interner_clear(&strings);
  return count;
}

#endif
