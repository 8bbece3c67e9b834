#include "src/symbols/jit/jit_names.h"

#include "src/base/interner.h"
#include "src/symbols/jit/growing_file.h"
#include "src/symbols/jit/jit_files.h"
#include "src/symbols/jit/jitdump.h"
#include "src/symbols/jit/perf_map.h"

_Static_assert((int)GROWING_FILE_CHUNK >= JITDUMP_MAX_RECORD, "a chunk must hold any record");

struct jit_names {
  struct jit_files files;
  struct jit_names *parent;
  bool finished;
  struct growing_file map_file, dump_file;
  struct jitdump dump;
  struct code_table from_map, from_dump;
  struct interner strings;
};

struct jit_names *jit_names_new(const struct host_identity *host) {
  struct jit_names *names = NEW(struct jit_names);
  jit_files_open(&names->files, host);
  names->map_file.fd = names->dump_file.fd = -1;
  names->from_map.strings = names->from_dump.strings = &names->strings;
  return names;
}

void jit_names_inherit(struct jit_names *names, struct jit_names *parent) {
  names->parent = parent;
}

static void close_files(struct jit_names *names) {
  jit_files_close(&names->files);
  descriptor_close(&names->map_file.fd);
  descriptor_close(&names->dump_file.fd);
  names->finished = true;
}

void jit_names_free(struct jit_names *names) {
  if (names == NULL)
    return;
  close_files(names);
  code_table_free(&names->from_map);
  code_table_free(&names->from_dump);
  interner_clear(&names->strings);
  free(names);
}

static uint64_t parse_map(void *context, bool from_start, const char *bytes, size_t size,
                          struct moment written) {
  (void)from_start;
  size_t used = perf_map_parse(context, bytes, size, written);
  return used == 0 && size == GROWING_FILE_CHUNK ? size : used; // give up on an endless line
}

static uint64_t parse_dump(void *context, bool from_start, const char *bytes, size_t size,
                           struct moment written) {
  struct jit_names *names = context;
  if (from_start)
    names->dump = (struct jitdump){0};
  return jitdump_parse(&names->dump, &names->from_dump, bytes, size, written);
}

void jit_names_poll(struct jit_names *names) {
  if (names->parent != NULL)
    jit_names_poll(names->parent);
  if (names->finished)
    return;
  growing_file_read(&names->map_file, parse_map, &names->from_map);
  int fd = jit_files_find_map(&names->files, names->map_file.fd);
  if (fd >= 0) {
    growing_file_switch(&names->map_file, fd);
    growing_file_read(&names->map_file, parse_map, &names->from_map);
  }
  if (names->dump_file.fd < 0 && (fd = jit_files_find_dump(&names->files)) >= 0)
    growing_file_switch(&names->dump_file, fd);
  growing_file_read(&names->dump_file, parse_dump, names);
}

void jit_names_finish(struct jit_names *names) {
  jit_names_poll(names);
  close_files(names);
}

static bool resolve_own(struct jit_names *names, uint64_t address, uint64_t time,
                        struct source_line *line) {
  return (code_table_resolve(&names->from_dump, address, time, line) &&
          line->function[0] != '\0') ||
         code_table_resolve(&names->from_map, address, time, line);
}

bool jit_names_resolve(struct jit_names *names, uint64_t address, uint64_t time,
                       struct source_line *line) {
  uint64_t forked = names->files.host.start_time;
  bool is_own_time = names->parent == NULL || time >= forked;
  return (is_own_time && resolve_own(names, address, time, line)) ||
         (names->parent != NULL &&
          jit_names_resolve(names->parent, address, min_u64(time, forked), line));
}
