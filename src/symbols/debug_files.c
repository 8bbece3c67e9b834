#include "src/symbols/debug_files.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct wanted {
  struct debug_search *search;
  struct build_id build_id;
  GElf_Word checksum; // used when there is no build id
  bool needs_dwarf;
  struct elf_file *file; // open once found
};

static bool is_wanted(const struct wanted *wanted) {
  if (wanted->needs_dwarf && !elf_file_has_dwarf(wanted->file))
    return false;
  if (build_id_known(&wanted->build_id)) {
    struct build_id id = elf_file_build_id(wanted->file);
    return build_id_equal(&id, &wanted->build_id);
  }
  size_t size = 0;
  const char *bytes = elf_rawfile(wanted->file->elf, &size);
  return bytes != NULL && crc32_z(0, (const Bytef *)bytes, size) == wanted->checksum;
}

static void try_descriptor(const struct wanted *wanted, int fd) {
  if (elf_file_open(wanted->file, fd, true) && !is_wanted(wanted))
    elf_file_close(wanted->file);
}

// Frees `path`.
static void try_path(const struct wanted *wanted, char *path) {
  struct debug_search *search = wanted->search;
  if (wanted->file->elf == NULL && search->root != OWN_ROOT)
    try_descriptor(wanted, host_file_open(&search->reader, search->root, path, 0));
  if (wanted->file->elf == NULL)
    try_descriptor(wanted, host_file_open(&search->reader, OWN_ROOT, path, 0));
  free(path);
}

static void try_build_id_in(const struct wanted *wanted, const char *dir) {
  const char *id = wanted->build_id.text;
  if (build_id_known(&wanted->build_id))
    try_path(wanted, must_format("%s/.build-id/%.2s/%s.debug", dir, id, id + 2));
}

static void try_build_id(const struct wanted *wanted) {
  for (char *const *dir = wanted->search->dirs; *dir != NULL; dir++)
    try_build_id_in(wanted, *dir);
  try_build_id_in(wanted, SYSTEM_DEBUG_DIR);
}

// The length of `path` up to and including its last slash.
static int folder_length(const char *path) {
  return (int)(basename(path) - path);
}

static void try_in_user_dirs(const struct wanted *wanted, const char *beside, const char *name) {
  for (char *const *dir = wanted->search->dirs; *dir != NULL; dir++) {
    try_path(wanted, must_format("%s/%s", *dir, name));
    try_path(wanted, must_format("%s/%.*s%s", *dir, folder_length(beside), beside, name));
  }
}

static void try_link(const struct wanted *wanted, const char *beside, const char *name) {
  int length = folder_length(beside);
  try_path(wanted, must_format("%.*s%s", length, beside, name));
  try_path(wanted, must_format("%.*s.debug/%s", length, beside, name));
  try_in_user_dirs(wanted, beside, name);
  try_path(wanted, must_format(SYSTEM_DEBUG_DIR "%.*s%s", length, beside, name));
}

static void try_debuginfod(const struct wanted *wanted) {
  struct debug_search *search = wanted->search;
  if (wanted->file->elf != NULL || search->downloader == NULL || !build_id_known(&wanted->build_id))
    return;
  int fd = download_debug_file(search->downloader, &wanted->build_id, search->path);
  if (fd == -EINPROGRESS)
    search->awaited = wanted->build_id;
  try_descriptor(wanted, fd);
}

static void try_local_files(struct wanted *wanted, const struct elf_file *binary) {
  const char *path = wanted->search->path;
  try_build_id(wanted);
  const char *link = binary->elf ? dwelf_elf_gnu_debuglink(binary->elf, &wanted->checksum) : NULL;
  if (link != NULL) {
    try_link(wanted, path, link);
    char *real_path = descriptor_path(binary->fd);
    if (real_path != NULL && strcmp(real_path, path) != 0)
      try_link(wanted, real_path, link);
    free(real_path);
  }
  if (build_id_known(&wanted->build_id)) { // an unstripped copy, or a debug file with no link to it
    char *name = must_format("%s.debug", basename(path));
    try_link(wanted, path, name);
    free(name);
    try_in_user_dirs(wanted, path, basename(path));
  }
}

bool debug_file_open(struct debug_search *search, const struct elf_file *binary,
                     struct elf_file *debug) {
  struct wanted wanted = {search, search->build_id, .needs_dwarf = true, .file = debug};
  try_local_files(&wanted, binary);
  try_debuginfod(&wanted);
  wanted.needs_dwarf = false; // symbols alone are better than nothing
  if (debug->elf == NULL)
    try_local_files(&wanted, binary);
  return debug->elf != NULL;
}

bool debug_file_attach_shared(struct debug_search *search, struct elf_file *file,
                              struct elf_file *shared) {
  struct wanted wanted = {search, .file = shared};
  const char *link = elf_file_shared_link(file, &wanted.build_id);
  if (link == NULL)
    return true;
  if (!build_id_known(&wanted.build_id))
    return false;
  try_build_id(&wanted);
  char *beside = descriptor_path(file->fd);
  if (link[0] == '/')
    try_path(&wanted, must_copy_text(link));
  else if (beside != NULL)
    try_path(&wanted, must_format("%.*s%s", folder_length(beside), beside, link));
  free(beside);
  // A debug package that is unpacked somewhere else still names its installed place.
  const char *below = strstr(link, "/.dwz/");
  try_in_user_dirs(&wanted, below != NULL ? below : link, basename(link));
  try_debuginfod(&wanted);
  if (shared->elf == NULL || !elf_file_load_dwarf(shared) ||
      elf_file_shared_link(shared, &wanted.build_id) != NULL)
    return false;
  dwarf_setalt(file->dwarf, shared->dwarf);
  return true;
}
