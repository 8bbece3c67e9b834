#include "src/symbols/late_names.h"

#include <fcntl.h>
#include <fts.h>
#include <unistd.h>

#include "src/symbols/binaries.h"
#include "src/symbols/build_id.h"

// Where the names of one module come from.
struct source {
  char *path; // the largest file with its build id, which is the least stripped; or NULL
  off_t size;
  struct binary *binary;
};

static void offer_file(const struct recording *recording, struct source *sources,
                       const FTSENT *file) {
  int fd = open(file->fts_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct build_id id;
  bool has_id = build_id_read(fd, &id) && build_id_known(&id);
  descriptor_close(&fd);
  for (size_t i = 0; has_id && i < recording->modules.count; i++) {
    if (strcmp(recording->modules.items[i].build_id, id.text) == 0 &&
        file->fts_statp->st_size > sources[i].size) {
      free(sources[i].path);
      sources[i] = (struct source){realpath(file->fts_path, NULL), file->fts_statp->st_size, NULL};
    }
  }
}

static void find_files(const struct recording *recording, struct source *sources,
                       const char *const *dirs) {
  FTS *walk = fts_open((char *const *)dirs, FTS_LOGICAL | FTS_NOCHDIR, NULL);
  if (walk == NULL)
    return;
  for (const FTSENT *entry; (entry = fts_read(walk)) != NULL;)
    if (entry->fts_info == FTS_F)
      offer_file(recording, sources, entry);
  fts_close(walk);
}

static struct binary *open_build(struct binary_store *store, const char *path, const char *id) {
  struct wire_module *module = must_alloc(1, sizeof *module + strlen(path) + 1);
  memcpy(module->path, path, strlen(path));
  while (module->build_id_size < WIRE_MAX_BUILD_ID && strlen(id) >= 2 &&
         sscanf(id, "%2hhx", &module->build_id[module->build_id_size]) == 1) {
    module->build_id_size++;
    id += 2;
  }
  struct host_identity nobody = {.reader = {.uid = geteuid(), .gid = getegid()}};
  struct binary *binary = binary_open(store, &nobody, module);
  free(module);
  return binary;
}

// A recording of format 1, or a pprof file, does not say where in its file a module begins. So an
// unnamed frame is looked up by the address in its name, and a named one is accepted only if it
// resolves to the same function.
static size_t find_better_lines(const struct frame *frame, const struct module *module,
                                struct binary *binary, const struct source_line **lines) {
  const struct source_line *known = &frame->lines[frame->line_count - 1];
  const char *plus = strrchr(known->function, '+');
  if (frame->is_unnamed)
    return plus == NULL ? 0 : binary_resolve(binary, strtoull(plus + 1, NULL, 16), lines);
  size_t count = binary_resolve(binary, frame->address - module->start + module->elf_start, lines);
  if (count == 0 || (*lines)[0].line == 0)
    return 0;
  const struct source_line *found = &(*lines)[count - 1];
  bool is_same = strcmp(found->function, known->function) == 0 ||
                 strcmp(found->system_name, known->system_name) == 0;
  return is_same ? count : 0;
}

static void replace_lines(struct recording *recording, struct frame *frame,
                          const struct source_line *found, size_t count) {
  struct source_line *lines = must_alloc(count, sizeof *lines);
  for (size_t i = 0; i < count; i++)
    lines[i] = (struct source_line){recording_intern(recording, found[i].function),
                                    recording_intern(recording, found[i].system_name),
                                    recording_intern(recording, found[i].file), found[i].line};
  free((void *)frame->lines);
  frame->lines = lines;
  frame->line_count = (uint32_t)count;
  frame->is_unnamed = false;
}

size_t recording_add_late_names(struct recording *recording, const char *const *debug_dirs) {
  struct source *sources = must_alloc(recording->modules.count, sizeof *sources);
  find_files(recording, sources, debug_dirs);
  struct binary_store *store = binary_store_new(debug_dirs);
  binary_store_await_downloads(store);
  size_t changed = 0;
  ARRAY_EACH(frame, recording->frames) {
    struct module *module = &recording->modules.items[frame->module];
    struct source *source = &sources[frame->module];
    if (frame->kind != FRAME_NATIVE || frame->lines[0].line != 0 || *module->build_id == '\0')
      continue;
    if (source->binary == NULL)
      source->binary =
          open_build(store, source->path != NULL ? source->path : module->path, module->build_id);
    const struct source_line *lines;
    size_t count = find_better_lines(frame, module, source->binary, &lines);
    if (count == 0)
      continue;
    replace_lines(recording, frame, lines, count);
    module->problem = recording_intern(recording, "");
    changed++;
  }
  binary_store_free(store);
  for (size_t i = 0; i < recording->modules.count; i++)
    free(sources[i].path);
  free(sources);
  return changed;
}
