// Finds a function's entry in a module's unwind tables. It reads nothing outside the spans that it
// is given, whatever they hold. Safe inside malloc.
#ifndef PRELOAD_UNWIND_EH_FRAME_H
#define PRELOAD_UNWIND_EH_FRAME_H

#include "src/preload/unwind/dwarf_reader.h"

struct span {
  uintptr_t start, end;
};

static inline bool span_holds(struct span span, uintptr_t address, size_t size) {
  return address >= span.start && address <= span.end && size <= span.end - address;
}

// The sorted table of .eh_frame_hdr. Both members of a row are offsets from `header`.
struct eh_index {
  uintptr_t header;
  uintptr_t entries; // the start of .eh_frame
  uintptr_t rows;
  size_t count;
};

struct eh_index_row {
  int32_t function, entry;
};

// A frame description entry, with what it takes from its common entry.
struct eh_entry {
  uintptr_t function;
  uint64_t code_factor, data_factor;
  uint64_t return_register;
  uint8_t pointer_encoding;
  struct dwarf_reader common_program, program;
};

// Reads the .eh_frame_hdr with which `bytes` starts. Returns false if it cannot be searched.
bool eh_index_read(struct span bytes, struct eh_index *index);

// Returns false if no sound entry covers `pc`. `entries` is memory that includes .eh_frame.
bool eh_entry_find(const struct eh_index *index, struct span entries, uintptr_t pc,
                   struct eh_entry *entry);

// Reads a pointer in one of the DW_EH_PE encodings.
uintptr_t eh_pointer(struct dwarf_reader *reader, uint8_t encoding);

#endif
