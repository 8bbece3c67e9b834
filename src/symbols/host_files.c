#include "src/symbols/host_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/memory.h"

// What reader_leave puts back. The system calls are raw because glibc's change every thread.
static _Thread_local struct {
  struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
  gid_t *groups;
  int group_count;
} own_rights;

static bool capability_call(long call, struct __user_cap_data_struct *capabilities) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  return syscall(call, &header, capabilities) == 0;
}

bool reader_is_trusted(const struct credentials *reader) {
  return reader->uid == 0 || reader->uid == geteuid();
}

// setfsuid and setfsgid report no errors, but return the value in force before the call.
static bool set_file_ids(uid_t uid, gid_t gid) {
  setfsgid(gid);
  setfsuid(uid);
  return (gid_t)setfsgid(gid) == gid && (uid_t)setfsuid(uid) == uid;
}

bool reader_enter(const struct credentials *reader) {
  if (reader_is_trusted(reader))
    return true;
  if (geteuid() != 0 || !capability_call(SYS_capget, own_rights.capabilities))
    return false;
  int count = getgroups(0, NULL);
  own_rights.groups = must_alloc((size_t)count, sizeof(gid_t));
  own_rights.group_count = getgroups(count, own_rights.groups);
  // Changing the file ids alone would leave CAP_SYS_PTRACE, which opens every process's /proc.
  struct __user_cap_data_struct none[] = {own_rights.capabilities[0], own_rights.capabilities[1]};
  none[0].effective = none[1].effective = 0;
  if (syscall(SYS_setgroups, reader->group_count, reader->groups) == 0 &&
      set_file_ids(reader->uid, reader->gid) && capability_call(SYS_capset, none))
    return true;
  reader_leave(reader);
  return false;
}

void reader_leave(const struct credentials *reader) {
  if (reader_is_trusted(reader))
    return;
  set_file_ids(geteuid(), getegid());
  capability_call(SYS_capset, own_rights.capabilities);
  syscall(SYS_setgroups, own_rights.group_count, own_rights.groups);
  free(own_rights.groups);
}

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

void descriptor_close(int *fd) {
  if (*fd >= 0)
    close(*fd);
  *fd = -1;
}

// Judges the place where the file really is, so that no link and no race can mislead it.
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
  bool entered = reader_enter(reader); // if not, host_file_reopen is the judge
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
