#include "src/linux/host_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/memory.h"

struct link_name {
  char text[32];
};

static struct link_name link_name(int fd) {
  struct link_name name;
  snprintf(name.text, sizeof name.text, "/proc/self/fd/%d", fd);
  return name;
}

char *descriptor_path(int fd) {
  char path[PATH_MAX];
  ssize_t length = readlink(link_name(fd).text, path, sizeof path);
  return length > 0 && path[0] == '/' ? must_format("%.*s", (int)length, path) : NULL;
}

char *own_executable_path(void) {
  char *path = realpath("/proc/self/exe", NULL);
  return path != NULL ? path : realpath((const char *)getauxval(AT_EXECFN), NULL);
}

// Checks the file's resolved path, so that neither a symlink nor a race can fool the check.
static bool everyone_may_read(int found, const struct stat *status) {
  enum { ALL_READ = 0444, ALL_SEARCH = 0111 };
  char *path = descriptor_path(found);
  struct stat step;
  bool allowed = path != NULL && (status->st_mode & ALL_READ) == ALL_READ &&
                 lstat(path, &step) == 0 && same_inode(&step, status);
  for (char *slash; allowed && (slash = strrchr(path, '/')) != path;) {
    *slash = '\0';
    allowed = lstat(path, &step) == 0 && S_ISDIR(step.st_mode) &&
              (step.st_mode & ALL_SEARCH) == ALL_SEARCH;
  }
  free(path);
  return allowed;
}

// Whether the file can also be reached by its real path, and not only through a link in /proc.
static bool has_plain_path(int found) {
  char *path = descriptor_path(found);
  struct stat direct, status;
  bool same = path != NULL && lstat(path, &direct) == 0 && fstat(found, &status) == 0 &&
              same_inode(&direct, &status);
  free(path);
  return same;
}

static int find(int root, const char *path, int flags, bool trusted) {
  struct open_how how = {
      .flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
      .resolve = RESOLVE_NO_MAGICLINKS | (root == OWN_ROOT ? 0 : RESOLVE_IN_ROOT),
  };
  int folder = root == OWN_ROOT ? AT_FDCWD : root, fd = -1;
  errno = EAGAIN; // which a rename anywhere on the machine can cause
  for (int tries = 0; fd < 0 && errno == EAGAIN && tries < 8; tries++)
    fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
  if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
    return fd < 0 ? -errno : fd;
  // Old kernels, old container filters and qemu lack openat2.
  fd = openat(folder, root == OWN_ROOT ? path : path + strspn(path, "/"), (int)how.flags);
  if (fd < 0 || trusted || has_plain_path(fd))
    return fd < 0 ? -errno : fd;
  close(fd);
  return -EACCES;
}

int host_file_find(const struct credentials *reader, int root, const char *path, int flags) {
  bool entered = reader_enter(reader); // if not, host_file_reopen checks the permissions
  int fd = find(root, path, flags, reader_is_trusted(reader));
  if (entered)
    reader_leave(reader);
  return fd;
}

int host_file_reopen(const struct credentials *reader, int found) {
  struct stat status;
  if (fstat(found, &status) != 0 || !S_ISREG(status.st_mode))
    return -EINVAL;
  bool entered = reader_enter(reader);
  if (!entered && !everyone_may_read(found, &status))
    return -EACCES;
  // Without O_NONBLOCK a lease on the file would hold us up.
  int fd = open(link_name(found).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  int result = fd < 0 ? -errno : fd;
  if (entered)
    reader_leave(reader);
  return result;
}

int host_file_open(const struct credentials *reader, int root, const char *path, int flags) {
  int found = host_file_find(reader, root, path, flags);
  if (found < 0)
    return found;
  int fd = host_file_reopen(reader, found);
  close(found);
  return fd;
}

int64_t file_time(struct timespec stamp) {
  const int64_t latest = INT64_C(1) << 32; // seconds; a file's owner can set any value
  int64_t seconds = stamp.tv_sec < 0 ? 0 : stamp.tv_sec > latest ? latest : stamp.tv_sec;
  return seconds * (int64_t)SECOND + stamp.tv_nsec - (int64_t)(clock_wall() - clock_now());
}
