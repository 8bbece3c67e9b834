#include "src/symbols/jit/growing_file.h"

#include <string.h>
#include <unistd.h>

#include "src/base/clock.h"

// A sparse file can be terabytes long.
#define MAX_FILE_SIZE (UINT64_C(16) << 30)

static void start_again(struct growing_file *file) {
  file->offset = file->tail_size = 0;
  file->status = (struct stat){0};
  // A rewritten file's new entries may date from any time since the previous version was written.
  file->seen.latest = file->seen.earliest;
}

void growing_file_switch(struct growing_file *file, int fd) {
  descriptor_close(&file->fd);
  file->fd = fd;
  start_again(file);
}

static bool was_rewritten(const struct growing_file *file, const struct stat *now) {
  char tail[sizeof file->tail];
  return now->st_size < file->status.st_size ||
         (now->st_size == file->status.st_size && !same_contents(now, &file->status)) ||
         pread(file->fd, tail, file->tail_size, file->tail_offset) != (ssize_t)file->tail_size ||
         memcmp(tail, file->tail, file->tail_size) != 0;
}

static void read_up_to(struct growing_file *file, uint64_t end, struct moment written,
                       growing_file_parser *parse, void *context) {
  char *chunk = must_resize(NULL, GROWING_FILE_CHUNK, 1);
  while (file->offset < end) {
    ssize_t got =
        pread(file->fd, chunk, min_u64(end - file->offset, GROWING_FILE_CHUNK), file->offset);
    uint64_t used = got <= 0 ? 0 : parse(context, file->offset == 0, chunk, (size_t)got, written);
    if (used == 0)
      break;
    size_t parsed = min_u64(used, (uint64_t)got);
    file->tail_size = min_u64(parsed, sizeof file->tail);
    file->tail_offset = file->offset + parsed - file->tail_size;
    memcpy(file->tail, chunk + parsed - file->tail_size, file->tail_size);
    file->offset += used;
  }
  free(chunk);
}

void growing_file_read(struct growing_file *file, growing_file_parser *parse, void *context) {
  uint64_t look = clock_now();
  struct stat status;
  if (file->fd < 0 || fstat(file->fd, &status) != 0)
    return;
  if (was_rewritten(file, &status))
    start_again(file);
  if (!same_contents(&status, &file->status)) {
    // What is new was written after the last look, and no later than the file's time stamp.
    int64_t modified = file_time(status.st_mtim);
    struct moment written = {file->seen.latest, modified < 0 ? look : min_u64(modified, look)};
    written.latest = max_u64(written.latest, written.earliest + 1);
    read_up_to(file, min_u64(status.st_size, MAX_FILE_SIZE), written, parse, context);
    file->status = status;
    file->seen.earliest = written.latest;
  }
  file->seen.latest = look;
}
