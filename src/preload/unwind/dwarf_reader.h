// Reads DWARF's number formats from a range of bytes. A read past the end gives zero and marks the
// reader as failed, so callers check once, at the end. Safe inside malloc.
#ifndef PRELOAD_UNWIND_DWARF_READER_H
#define PRELOAD_UNWIND_DWARF_READER_H

#include <string.h>

#include "src/common/basics.h"

struct dwarf_reader {
  uintptr_t at, end;
  bool failed;
};

static inline void dwarf_fail(struct dwarf_reader *reader) {
  reader->at = reader->end;
  reader->failed = true;
}

// Moves past the next `size` bytes, and returns a reader of them.
static inline struct dwarf_reader dwarf_take(struct dwarf_reader *reader, uint64_t size) {
  if (size > reader->end - reader->at) {
    dwarf_fail(reader);
    return *reader;
  }
  reader->at += size;
  return (struct dwarf_reader){reader->at - size, reader->at, reader->failed};
}

// A little-endian number of at most 8 bytes.
static inline uint64_t dwarf_fixed(struct dwarf_reader *reader, size_t size) {
  uint64_t value = 0;
  struct dwarf_reader bytes = dwarf_take(reader, size);
  if (!bytes.failed)
    memcpy(&value, (const void *)bytes.at, size);
  return value;
}

static inline uint64_t dwarf_leb128(struct dwarf_reader *reader, bool is_signed) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    uint64_t byte = dwarf_fixed(reader, 1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80)
      return is_signed && (byte & 0x40) ? value | ~UINT64_C(0x7f) << shift : value;
  }
  dwarf_fail(reader);
  return 0;
}

static inline uint64_t dwarf_unsigned(struct dwarf_reader *reader) {
  return dwarf_leb128(reader, false);
}

// In two's complement, so that arithmetic on a corrupt value wraps rather than overflows.
static inline uint64_t dwarf_signed(struct dwarf_reader *reader) {
  return dwarf_leb128(reader, true);
}

// Moves past a length and that many bytes, and returns a reader of them.
static inline struct dwarf_reader dwarf_block(struct dwarf_reader *reader) {
  return dwarf_take(reader, dwarf_unsigned(reader));
}

#endif
