// Where each release of CPython keeps what a walk reads. The offsets are in bytes, come from that
// release's headers, and hold on x86-64 and aarch64 alike.
#ifndef PRELOAD_PYTHON_LAYOUT_H
#define PRELOAD_PYTHON_LAYOUT_H

#include <string.h>

#include "src/common/basics.h"

// A member that a release lacks is 0.
struct python_layout {
  uint8_t minor; // of version 3
  // What free-threaded builds add to the header of every object, and so to the fixed offsets below.
  uint8_t header_extra;
  struct {
    uint8_t id;
    uint8_t frame;  // the current one, or else:
    uint8_t cframe; // a record on the C stack, for each call of the interpreter's loop
  } thread;
  struct {
    uint8_t frame, previous;
  } cframe;
  struct {
    uint8_t previous, code, instruction, owner, is_entry, bytecode_index;
  } frame;
  struct {
    uint8_t size; // the type's tp_basicsize. From 3.11 the bytecode starts there
    uint8_t file, name, first_line, line_table, first_traceable, bytecode_copies;
  } code;
  struct {
    uint8_t ascii_data, other_data, kind_shift;
  } string;
};

enum {
  PYTHON_OBJECT_TYPE = 8,
  PYTHON_OBJECT_LENGTH = 16, // of bytes and of strings
  PYTHON_TYPE_BASIC_SIZE = 32,
  PYTHON_BYTES_DATA = 32,
  PYTHON_STRING_STATE = 32,
};

// NULL for a release that is unknown, or a build whose code objects have another size.
const struct python_layout *python_layout_find(unsigned minor, uintptr_t code_type);

static inline uintptr_t python_word(uintptr_t object, size_t offset) {
  uintptr_t value;
  memcpy(&value, (const void *)(object + offset), sizeof value);
  return value;
}

static inline int32_t python_int(uintptr_t object, size_t offset) {
  int32_t value;
  memcpy(&value, (const void *)(object + offset), sizeof value);
  return value;
}

static inline uint8_t python_byte(uintptr_t object, size_t offset) {
  return *(const uint8_t *)(object + offset);
}

#endif
