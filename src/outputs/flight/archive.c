#include "src/outputs/flight/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "src/base/files.h"

#define ENDING_FORMAT "-%08lx.pb.gz"

// A gzip file ends with the checksum and the length of all that it holds.
enum { TRAILER_SIZE = 8, ENDING_LENGTH = sizeof "-01234567.pb.gz" - 1 };

static char *sealed_name(const char *stem, size_t length, const unsigned char *trailer) {
  uLong seal = crc32(crc32(0, (const unsigned char *)stem, length), trailer, TRAILER_SIZE);
  return must_format("%.*s" ENDING_FORMAT, (int)length, stem, seal);
}

// The size of a snapshot of ours, and 0 for anything else.
static uint64_t size_if_ours(int folder, const char *name) {
  struct stat status;
  if (strlen(name) <= ENDING_LENGTH || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode))
    return 0;
  int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0)
    return 0;
  unsigned char trailer[TRAILER_SIZE] = {0};
  bool is_ours = pread(fd, trailer, TRAILER_SIZE, status.st_size - TRAILER_SIZE) == TRAILER_SIZE;
  close(fd);
  char *expected = sealed_name(name, strlen(name) - ENDING_LENGTH, trailer);
  is_ours &= strcmp(name, expected) == 0;
  free(expected);
  return is_ours ? (uint64_t)status.st_size : 0;
}

static void note(struct archive *archive, const char *name, uint64_t size) {
  bool is_periodic = strstr(name, "-" REASON_PERIODIC "-") != NULL;
  ARRAY_ADD(archive->files, (struct archived){must_copy_text(name), size, is_periodic});
}

static int by_name(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

// Those of an earlier collector count too, or each restart would add to the folder.
static void list_earlier(struct archive *archive, int folder) {
  struct dirent **entries = NULL;
  int count = scandirat(folder, ".", &entries, NULL, by_name);
  for (int i = 0; i < count; i++) {
    uint64_t size = size_if_ours(folder, entries[i]->d_name);
    if (size != 0)
      note(archive, entries[i]->d_name, size);
    free(entries[i]);
  }
  free(entries);
  archive->is_listed = count >= 0;
}

// Deletes the oldest of one kind until they fit into `budget`, but never the newest. Returns the
// bytes that they then take.
static uint64_t trim_kind(struct archive *archive, int folder, bool is_periodic, uint64_t budget) {
  uint64_t bytes = 0;
  ARRAY_EACH(file, archive->files)
    bytes += file->is_periodic == is_periodic ? file->size : 0;
  size_t kept = 0;
  ARRAY_EACH(file, archive->files) {
    if (file->is_periodic != is_periodic || bytes <= max_u64(budget, file->size)) {
      archive->files.items[kept++] = *file;
      continue;
    }
    if (size_if_ours(folder, file->name) == file->size)
      unlinkat(folder, file->name, 0);
    bytes -= file->size;
    free(file->name);
  }
  archive->files.count = kept;
  return bytes;
}

// Periodic snapshots are deleted before the others, until they take only half the budget.
static void trim(struct archive *archive, int folder) {
  uint64_t keep = archive->keep, others = trim_kind(archive, folder, false, keep);
  uint64_t periodic = trim_kind(archive, folder, true, keep - min_u64(others, keep / 2));
  others = trim_kind(archive, folder, false, keep - min_u64(periodic, keep));
  trim_kind(archive, folder, true, keep - min_u64(others, keep));
}

static char *name_for(const char *reason, uint64_t wall_time, const void *data, size_t size) {
  time_t seconds = (time_t)(wall_time / SECOND);
  struct tm parts;
  char date[32];
  strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
  char *stem = must_format("%s.%03luZ-%s", date, wall_time % SECOND / MILLISECOND, reason);
  char *name = sealed_name(stem, strlen(stem), (const unsigned char *)data + size - TRAILER_SIZE);
  free(stem);
  return name;
}

int archive_add(struct archive *archive, const char *reason, uint64_t wall_time, const void *data,
                size_t size, char **path) {
  if (mkdirat(archive->output_folder, ARCHIVE_FOLDER, 0777) != 0 && errno != EEXIST)
    return -errno;
  int folder = openat(archive->output_folder, ARCHIVE_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0)
    return -errno;
  if (archive->keep != 0 && !archive->is_listed)
    list_earlier(archive, folder);
  char *name = name_for(reason, wall_time, data, size);
  int result = file_save(folder, name, data, size, KEEP_EXISTING);
  if (result == 0)
    *path = must_format(ARCHIVE_FOLDER "/%s", name);
  if (result == 0 && archive->is_listed)
    note(archive, name, size);
  trim(archive, folder);
  free(name);
  close(folder);
  return result;
}

void archive_free(struct archive *archive) {
  ARRAY_EACH(file, archive->files)
    free(file->name);
  free(archive->files.items);
}
