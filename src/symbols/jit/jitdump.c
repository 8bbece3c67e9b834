#include "src/symbols/jit/jitdump.h"

#include <string.h>

#include "src/base/text.h"

enum { MAGIC = 0x4A695444, FLAG_ARCH_TIMESTAMP = 1 };
enum { RECORD_LOAD = 0, RECORD_MOVE = 1, RECORD_DEBUG_INFO = 2 };

// V8 can be recognized by the header's padding. Its lines' addresses are those in the ELF file that
// perf would make of the code.
#define V8_PADDING UINT32_C(0xDEADBEEF)
enum { V8_LINE_BIAS = 0x40 };

struct file_header {
  uint32_t magic, version, size, machine, padding, pid;
  uint64_t timestamp, flags;
};

struct record_header {
  uint32_t type, size;
  uint64_t timestamp;
};

struct load_record {
  uint32_t pid, tid;
  uint64_t vma, start, size, index;
};

struct move_record {
  uint32_t pid, tid;
  uint64_t vma, old_start, new_start, size, index;
};

struct debug_record {
  uint64_t start, count;
};

struct debug_entry {
  uint64_t address;
  int32_t line, discriminator;
};

// Records are not aligned, so fields are copied out.
struct cursor {
  const char *at;
  size_t left;
};

static bool take(struct cursor *cursor, void *value, size_t size) {
  if (cursor->left < size)
    return false;
  memcpy(value, cursor->at, size);
  *cursor = (struct cursor){cursor->at + size, cursor->left - size};
  return true;
}

static const char *take_text(struct cursor *cursor) {
  const char *text = cursor->at;
  size_t size = strnlen(text, cursor->left) + 1;
  if (size > cursor->left)
    return NULL;
  *cursor = (struct cursor){text + size, cursor->left - size};
  return text;
}

static void read_load(struct jitdump *dump, struct code_table *table, struct cursor record,
                      struct moment when) {
  struct load_record load;
  const char *name = take(&record, &load, sizeof load) ? take_text(&record) : NULL;
  if (name == NULL)
    return;
  struct jit_code code = {load.start, when, .name = code_table_text(table, name, strlen(name))};
  if (dump->lines.code_start == load.start) {
    code.first_line = dump->lines.first;
    code.line_count = dump->lines.count;
    dump->lines.count = 0;
  }
  code_table_add(table, code, load.size);
}

static void read_move(struct code_table *table, struct cursor record, struct moment when) {
  struct move_record move;
  struct jit_code code;
  if (!take(&record, &move, sizeof move))
    return;
  // Even unknown code displaces what was at its new address.
  if (!code_table_remove(table, move.old_start, when.latest, &code))
    code = (struct jit_code){.name = code_table_text(table, "", 0)};
  code.start = move.new_start;
  code.arrived = when;
  code_table_add(table, code, move.size);
}

static bool is_printable(const char *text) {
  char *clean = text_clean(text);
  bool unchanged = strcmp(clean, text) == 0;
  free(clean);
  return unchanged;
}

static bool read_entry(const struct jitdump *dump, struct code_table *table, struct cursor *record,
                       const char **file) {
  struct debug_entry entry;
  const char *name = take(record, &entry, sizeof entry) ? take_text(record) : NULL;
  if (name == NULL)
    return false;
  if (*file == NULL || (strcmp(name, "\xff") != 0 && strcmp(name, *file) != 0)) {
    if (!is_printable(name))
      return false;
    *file = code_table_text(table, name, strlen(name));
  }
  uint64_t offset = entry.address - dump->line_bias - dump->lines.code_start;
  if (offset > UINT32_MAX || entry.line < 0 || table->lines.count >= CODE_TABLE_MAX_ENTRIES)
    return false;
  ARRAY_ADD(table->lines, (struct code_line){(uint32_t)offset, entry.line, *file});
  return true;
}

static int compare_lines(const void *left, const void *right) {
  const struct code_line *a = left, *b = right;
  return (a->offset > b->offset) - (a->offset < b->offset);
}

// Some versions of V8 write garbage for file names. A record is used whole or not at all.
static void read_debug_info(struct jitdump *dump, struct code_table *table, struct cursor record) {
  enum { MAX_PADDING = 7 };
  struct debug_record debug;
  if (!take(&record, &debug, sizeof debug))
    return;
  size_t first = table->lines.count;
  dump->lines.code_start = debug.start;
  const char *file = NULL;
  while (debug.count > 0 && read_entry(dump, table, &record, &file))
    debug.count--;
  if (debug.count > 0 || record.left > MAX_PADDING)
    table->lines.count = first;
  dump->lines.first = (uint32_t)first;
  dump->lines.count = (uint32_t)(table->lines.count - first);
  if (dump->lines.count > 1)
    qsort(table->lines.items + first, dump->lines.count, sizeof(struct code_line), compare_lines);
}

static struct moment moment_of(const struct jitdump *dump, uint64_t stamp, struct moment written) {
  const uint64_t years_ahead = written.latest + (UINT64_C(1) << 59); // then it is the wall clock
  uint64_t time = stamp == 0 ? 0 : stamp - (uint64_t)dump->clock_offset;
  if (dump->stamped_in_ticks)
    time = dump->foreign_machine ? 0 : tick_clock_convert(&dump->clock, stamp);
  return time == 0 || time > years_ahead ? written : (struct moment){time, time};
}

static uint64_t read_header(struct jitdump *dump, struct cursor file) {
  struct file_header header;
  if (!take(&file, &header, sizeof header))
    return 0;
  dump->state =
      header.magic == MAGIC && header.size >= sizeof header ? JITDUMP_IN_RECORDS : JITDUMP_INVALID;
  dump->stamped_in_ticks = header.flags & FLAG_ARCH_TIMESTAMP;
  dump->foreign_machine = header.machine != TICK_MACHINE && header.machine != EM_NONE;
  dump->line_bias = header.padding == V8_PADDING ? V8_LINE_BIAS : 0;
  return header.size;
}

uint64_t jitdump_parse(struct jitdump *dump, struct code_table *table, const char *bytes,
                       size_t size, struct moment written) {
  uint64_t used = 0;
  if (dump->state == JITDUMP_AT_START)
    used = read_header(dump, (struct cursor){bytes, size});
  if (dump->state == JITDUMP_IN_RECORDS && dump->stamped_in_ticks)
    tick_clock_update(&dump->clock);
  while (dump->state == JITDUMP_IN_RECORDS && used < size) {
    struct cursor record = {bytes + used, size - used};
    struct record_header header;
    if (!take(&record, &header, sizeof header))
      break;
    if (header.size < sizeof header) {
      dump->state = JITDUMP_INVALID;
      break;
    }
    size_t wanted = min_u64(header.size, JITDUMP_MAX_RECORD) - sizeof header;
    if (record.left < wanted)
      break;
    record.left = wanted;
    if (header.type == RECORD_LOAD)
      read_load(dump, table, record, moment_of(dump, header.timestamp, written));
    else if (header.type == RECORD_MOVE)
      read_move(table, record, moment_of(dump, header.timestamp, written));
    else if (header.type == RECORD_DEBUG_INFO)
      read_debug_info(dump, table, record);
    used += header.size;
  }
  return used;
}
