#include "src/symbols/jit/jit_names.h"

#include <stdatomic.h>

#include "src/base/interner.h"
#include "src/symbols/jit/growing_file.h"
#include "src/symbols/jit/jit_files.h"
#include "src/symbols/jit/jitdump.h"
#include "src/symbols/jit/perf_map.h"

_Static_assert((int)GROWING_FILE_CHUNK >= JITDUMP_MAX_RECORD, "a chunk must hold any record");

// A process keeps its ancestors' names in memory, so an endless chain of forks needs a limit.
enum { MOST_ANCESTORS = 32 };

struct jit_names {
  struct worker *opener;
  struct job opening, closing;
  _Atomic size_t references;
  _Atomic bool is_open;
  struct host_identity host;
  int ancestors;
  struct jit_files files;
  struct jit_names *parent;
  bool finished;
  struct growing_file map_file, dump_file;
  struct jitdump dump;
  struct code_table from_map, from_dump;
  struct interner strings;
};

static void close_files(struct jit_names *names) {
  jit_files_close(&names->files);
  descriptor_close(&names->map_file.fd);
  descriptor_close(&names->dump_file.fd);
  names->finished = true;
}

static void open_folders(struct job *job) {
  struct jit_names *names = OWNER_OF(job, struct jit_names, opening);
  jit_files_open(&names->files, &names->host);
  names->is_open = true;
}

static void free_names(struct job *job) {
  struct jit_names *names = OWNER_OF(job, struct jit_names, closing);
  jit_names_release(names->parent);
  close_files(names);
  code_table_free(&names->from_map);
  code_table_free(&names->from_dump);
  interner_clear(&names->strings);
  free(names);
}

struct jit_names *jit_names_new(struct worker *opener, const struct host_identity *host) {
  struct jit_names *names = NEW(struct jit_names);
  *names = (struct jit_names){.opener = opener,
                              .opening.run = open_folders,
                              .closing.run = free_names,
                              .references = 1,
                              .host = *host};
  names->map_file.fd = names->dump_file.fd = -1;
  names->from_map.strings = names->from_dump.strings = &names->strings;
  worker_submit(opener, &names->opening);
  return names;
}

void jit_names_inherit(struct jit_names *names, struct jit_names *parent) {
  if (parent->ancestors == MOST_ANCESTORS)
    return;
  parent->references++;
  names->parent = parent;
  names->ancestors = parent->ancestors + 1;
}

void jit_names_release(struct jit_names *names) {
  if (names != NULL && --names->references == 0)
    worker_submit(names->opener, &names->closing);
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
  names->dump.clock_offset = names->host.clock_offset;
  return jitdump_parse(&names->dump, &names->from_dump, bytes, size, written);
}

void jit_names_poll(struct jit_names *names) {
  if (names->parent != NULL)
    jit_names_poll(names->parent);
  if (names->finished || !(names->is_open || worker_catch_up(names->opener)))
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
  if (names->is_open)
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
  uint64_t forked = names->host.start_time;
  bool is_own_time = names->parent == NULL || time >= forked;
  return (is_own_time && resolve_own(names, address, time, line)) ||
         (names->parent != NULL &&
          jit_names_resolve(names->parent, address, min_u64(time, forked), line));
}
