#include "src/symbols/jit/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

// The line's newline stops both scans. The JVM writes a 0x, which strtoull takes.
static bool take_number(const char **at, uint64_t *number) {
  if (!isxdigit((unsigned char)**at))
    return false;
  char *end;
  errno = 0;
  *number = strtoull(*at, &end, 16);
  for (*at = end; **at == ' ' || **at == '\t';)
    ++*at;
  return errno == 0 && *at > end;
}

static void parse_line(struct code_table *table, const char *at, const char *end,
                       struct moment written) {
  struct jit_code code = {.arrived = written};
  uint64_t size;
  if (end > at && end[-1] == '\r')
    end--;
  if (!take_number(&at, &code.start) || !take_number(&at, &size) || at >= end || *at == '\0')
    return;
  code.name = code_table_text(table, at, (size_t)(end - at));
  // Each snapshot that the JVM writes repeats most of the one before.
  const struct jit_code *known = code_table_newest(table, code.start);
  if (known == NULL || known->name != code.name || known->start != code.start ||
      known != code_table_newest(table, code.start + size - 1))
    code_table_add(table, code, size);
}

size_t perf_map_parse(struct code_table *table, const char *text, size_t size,
                      struct moment written) {
  size_t used = 0;
  for (const char *end; (end = memchr(text + used, '\n', size - used)) != NULL;) {
    parse_line(table, text + used, end, written);
    used = (size_t)(end - text) + 1;
  }
  return used;
}
