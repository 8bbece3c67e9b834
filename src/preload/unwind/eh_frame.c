#include "src/preload/unwind/eh_frame.h"

#include <dwarf.h>

enum { FORMAT_BITS = 0x0f, BASE_BITS = 0x70 };

static uint64_t read_number(struct dwarf_reader *reader, uint8_t encoding) {
  switch (encoding & FORMAT_BITS) {
  case DW_EH_PE_absptr:
  case DW_EH_PE_udata8:
  case DW_EH_PE_sdata8:
    return dwarf_fixed(reader, 8);
  case DW_EH_PE_udata4:
    return dwarf_fixed(reader, 4);
  case DW_EH_PE_sdata4:
    return (uint64_t)(int32_t)dwarf_fixed(reader, 4);
  case DW_EH_PE_udata2:
    return dwarf_fixed(reader, 2);
  case DW_EH_PE_sdata2:
    return (uint64_t)(int16_t)dwarf_fixed(reader, 2);
  case DW_EH_PE_uleb128:
    return dwarf_unsigned(reader);
  case DW_EH_PE_sleb128:
    return dwarf_signed(reader);
  default:
    dwarf_fail(reader);
    return 0;
  }
}

uintptr_t eh_pointer(struct dwarf_reader *reader, uint8_t encoding) {
  uintptr_t place = reader->at, value = read_number(reader, encoding);
  if ((encoding & ~FORMAT_BITS) == DW_EH_PE_pcrel)
    return place + value;
  if ((encoding & ~FORMAT_BITS) != DW_EH_PE_absptr)
    dwarf_fail(reader);
  return value;
}

bool eh_index_read(struct span bytes, struct eh_index *index) {
  struct dwarf_reader reader = {bytes.start, bytes.end, false};
  uint8_t version = dwarf_fixed(&reader, 1);
  uint8_t entries_encoding = dwarf_fixed(&reader, 1);
  uint8_t count_encoding = dwarf_fixed(&reader, 1);
  uint8_t row_encoding = dwarf_fixed(&reader, 1);
  index->header = bytes.start;
  index->entries = eh_pointer(&reader, entries_encoding);
  index->count = eh_pointer(&reader, count_encoding);
  index->rows = reader.at;
  return !reader.failed && version == 1 && row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
         index->count > 0 && index->count <= (reader.end - reader.at) / sizeof(struct eh_index_row);
}

static struct eh_index_row row_at(const struct eh_index *index, size_t position) {
  struct eh_index_row row;
  memcpy(&row, (const void *)(index->rows + position * sizeof row), sizeof row);
  return row;
}

// The entry of the last function that starts at or before `pc`, or else of the first function.
static uintptr_t search(const struct eh_index *index, uintptr_t pc) {
  intptr_t wanted = (intptr_t)(pc - index->header);
  size_t first = 0;
  for (size_t count = index->count; count > 1; count -= count / 2)
    if (row_at(index, first + count / 2).function <= wanted)
      first += count / 2;
  return index->header + (uintptr_t)row_at(index, first).entry;
}

// A reader of what follows the length of the entry at `address`.
static struct dwarf_reader open_entry(struct span entries, uintptr_t address) {
  if (!span_holds(entries, address, 0))
    return (struct dwarf_reader){.failed = true};
  struct dwarf_reader reader = {address, entries.end, false};
  uint64_t length = dwarf_fixed(&reader, 4);
  if (length == UINT32_MAX)
    length = dwarf_fixed(&reader, 8);
  return dwarf_take(&reader, length);
}

// Each letter after the leading 'z' announces one item of `data`.
static bool read_augmentation(const char *letters, struct dwarf_reader data,
                              struct eh_entry *entry) {
  for (; *letters != '\0'; letters++) {
    if (*letters == 'R') {
      entry->pointer_encoding = dwarf_fixed(&data, 1);
      break;
    }
    if (*letters == 'L') {
      dwarf_take(&data, 1);
    } else if (*letters == 'P') {
      uint8_t encoding = dwarf_fixed(&data, 1);
      if ((encoding & BASE_BITS) == DW_EH_PE_aligned)
        return false;
      read_number(&data, encoding);
    } else if (*letters != 'S' && *letters != 'B' && *letters != 'G') {
      return false;
    }
  }
  return !data.failed;
}

static bool read_common_entry(struct dwarf_reader reader, struct eh_entry *entry, bool *augmented) {
  uint64_t id = dwarf_fixed(&reader, 4), version = dwarf_fixed(&reader, 1);
  const char *letters = (const char *)reader.at;
  while (dwarf_fixed(&reader, 1) != 0)
    continue;
  if (reader.failed || id != 0 || (version != 1 && version != 3 && version != 4))
    return false;
  if (version == 4)
    dwarf_take(&reader, 2); // the sizes of an address and of a segment selector
  entry->code_factor = dwarf_unsigned(&reader);
  entry->data_factor = dwarf_signed(&reader);
  entry->return_register = version == 1 ? dwarf_fixed(&reader, 1) : dwarf_unsigned(&reader);
  entry->pointer_encoding = DW_EH_PE_absptr;
  *augmented = letters[0] == 'z';
  if (*augmented ? !read_augmentation(letters + 1, dwarf_block(&reader), entry)
                 : letters[0] != '\0')
    return false;
  entry->common_program = reader;
  return !reader.failed;
}

bool eh_entry_find(const struct eh_index *index, struct span entries, uintptr_t pc,
                   struct eh_entry *entry) {
  struct dwarf_reader reader = open_entry(entries, search(index, pc));
  uintptr_t common = reader.at;
  common -= dwarf_fixed(&reader, 4);
  bool augmented;
  if (reader.failed || !read_common_entry(open_entry(entries, common), entry, &augmented))
    return false;
  entry->function = eh_pointer(&reader, entry->pointer_encoding);
  uint64_t size = read_number(&reader, entry->pointer_encoding);
  if (augmented)
    dwarf_block(&reader);
  entry->program = reader;
  return !reader.failed && pc >= entry->function && pc - entry->function < size;
}
