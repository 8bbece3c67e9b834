#include "src/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/memory.h"

int write_all(int fd, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t written = write(fd, (const char *)data + done, size - done);
    if (written < 0 && errno != EINTR)
      return -errno;
    done += written > 0 ? (size_t)written : 0;
  }
  return 0;
}

static int fill(int fd, const void *data, size_t size) {
  int result = write_all(fd, data, size);
  return result == 0 && fsync(fd) != 0 && errno != EINVAL ? -errno : result;
}

// The file has no name until it is whole, so a kill leaves nothing behind.
static int create_unnamed_first(int folder, const char *parent, const char *name, const void *data,
                                size_t size) {
  int fd = openat(folder, parent, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (fd < 0)
    return -EOPNOTSUPP;
  int result = fill(fd, data, size);
  char *source = must_format("/proc/self/fd/%d", fd);
  if (result == 0 && linkat(AT_FDCWD, source, folder, name, AT_SYMLINK_FOLLOW) != 0)
    result = -EOPNOTSUPP;
  free(source);
  close(fd);
  return result;
}

static int create_named(int folder, const char *name, const void *data, size_t size) {
  int fd = openat(folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  if (fd < 0)
    return -errno;
  int result = fill(fd, data, size);
  return close(fd) != 0 && result == 0 ? -errno : result;
}

static int move(int folder, const char *from, const char *to, enum if_exists existing) {
  if (existing == KEEP_EXISTING) {
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
      return 0;
    if (errno != EINVAL && errno != ENOSYS)
      return -errno;
    if (faccessat(folder, to, F_OK, 0) == 0) // NFS, among others, lacks that flag
      return -EEXIST;
  }
  return renameat(folder, from, folder, to) == 0 ? 0 : -errno;
}

int file_save(int folder, const char *path, const void *data, size_t size,
              enum if_exists existing) {
  const char *slash = strrchr(path, '/');
  char *parent = must_format("%.*s./", slash == NULL ? 0 : (int)(slash - path + 1), path);
  char *temporary = must_format("%s.heapprof-%d-%lx.tmp", parent, gettid(), clock_now());
  int result = create_unnamed_first(folder, parent, temporary, data, size);
  if (result == -EOPNOTSUPP)
    result = create_named(folder, temporary, data, size);
  if (result == 0)
    result = move(folder, temporary, path, existing);
  if (result != 0)
    unlinkat(folder, temporary, 0);
  free(temporary);
  free(parent);
  return result;
}

int file_load(int folder, const char *path, size_t limit, char **data, size_t *size) {
  enum { CHUNK = 16384 };
  int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
  if (fd < 0)
    return errno > 0 ? -errno : -EIO;
  ARRAY(char) bytes = {0};
  int result = 0;
  for (ssize_t got = 1; got != 0 && result == 0;) {
    ARRAY_RESERVE(bytes, bytes.count + CHUNK + 1);
    got = read(fd, bytes.items + bytes.count, bytes.capacity - bytes.count - 1);
    if (got < 0 && errno != EINTR)
      result = -errno;
    else if (got > 0 && (bytes.count += (size_t)got) > limit)
      result = -EFBIG;
  }
  close(fd);
  if (result != 0) {
    free(bytes.items);
    return result;
  }
  bytes.items[bytes.count] = '\0';
  *data = bytes.items;
  if (size != NULL)
    *size = bytes.count;
  return 0;
}

char *file_text(int folder, const char *path, size_t limit) {
  char *text = NULL;
  return file_load(folder, path, limit, &text, NULL) == 0 ? text : NULL;
}

void descriptor_close(int *fd) {
  if (*fd >= 0)
    close(*fd);
  *fd = -1;
}
