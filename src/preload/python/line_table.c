// The formats are described in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md.
// Lines are added up without a sign, so that a damaged table merely wraps.
#include "src/preload/python/line_table.h"

// 3.9: each pair moves to a later offset, from which a new line holds.
static uint32_t find_by_starts(const struct line_table *table, uint64_t offset) {
  uint32_t line = (uint32_t)table->first_line;
  uint64_t start = 0;
  for (size_t i = 0; i + 1 < table->size && (start += table->bytes[i]) <= offset; i += 2)
    line += (uint32_t)(int8_t)table->bytes[i + 1];
  return line;
}

// 3.10: each pair gives the length and the line of a range.
static uint32_t find_by_ranges(const struct line_table *table, uint64_t offset) {
  enum { NO_LINE = 0x80 };
  uint32_t line = (uint32_t)table->first_line;
  uint64_t end = 0;
  for (size_t i = 0; i + 1 < table->size && end <= offset; i += 2) {
    end += table->bytes[i];
    if (table->bytes[i + 1] != NO_LINE)
      line += (uint32_t)(int8_t)table->bytes[i + 1];
  }
  return line;
}

static uint32_t signed_varint(const uint8_t *at, const uint8_t *end) {
  enum { MORE = 64, BITS = 6 };
  uint32_t value = 0;
  for (unsigned shift = 0; at < end && shift < 32; shift += BITS) {
    value |= (uint32_t)(*at & (MORE - 1)) << shift;
    if (!(*at++ & MORE))
      break;
  }
  return value & 1 ? -(value >> 1) : value >> 1;
}

// From 3.11: only the first byte of an entry has its top bit set. It holds a form and a length.
static uint32_t find_by_locations(const struct line_table *table, uint64_t offset) {
  enum { STARTS_ENTRY = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
  uint32_t line = (uint32_t)table->first_line;
  uint64_t end = 0;
  const uint8_t *limit = table->bytes + table->size;
  for (const uint8_t *at = table->bytes; at < limit && end <= offset; at++) {
    if (!(*at & STARTS_ENTRY))
      continue;
    unsigned form = *at >> 3 & 15;
    end += sizeof(uint16_t) * ((*at & 7U) + 1);
    if (form == NO_COLUMNS || form == LONG_FORM)
      line += signed_varint(at + 1, limit);
    else if (form > SAME_LINE && form < NO_COLUMNS)
      line += form - SAME_LINE;
  }
  return line;
}

uint32_t line_table_find(const struct line_table *table, uint64_t offset) {
  if (table->minor >= 11)
    return find_by_locations(table, offset);
  return table->minor == 10 ? find_by_ranges(table, offset) : find_by_starts(table, offset);
}
