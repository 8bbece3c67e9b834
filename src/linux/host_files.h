// Opens files as a host sees them, and only those that the host's user could open.
// Any thread may use these.
#ifndef LINUX_HOST_FILES_H
#define LINUX_HOST_FILES_H

#include <sys/stat.h>
#include <sys/types.h>

#include "src/base/files.h"
#include "src/linux/credentials.h"

// Stands for the collector's own root folder where a descriptor of a host's is expected.
enum { OWN_ROOT = -1 };

// These return a descriptor or a negative errno value. None waits for a FIFO or opens a device.

// An O_PATH descriptor for `path`, taking the folder `root` as "/". `flags` may hold O_DIRECTORY
// and O_NOFOLLOW.
int host_file_find(const struct credentials *reader, int root, const char *path, int flags);

// Opens for reading the regular file that `found`, an O_PATH descriptor, refers to.
int host_file_reopen(const struct credentials *reader, int found);

// Both steps at once.
int host_file_open(const struct credentials *reader, int root, const char *path, int flags);

// The real path of this program, or NULL. The caller frees it.
char *own_executable_path(void);

// Where an open file is now, or NULL. The caller frees it.
char *descriptor_path(int fd);

static inline bool same_inode(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// Whether nothing was written between two looks at one file.
static inline bool same_contents(const struct stat *a, const struct stat *b) {
  return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
         a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

// A file's time stamp on CLOCK_MONOTONIC; negative if it is from before the boot. The kernel
// stamps files from a coarse clock, so the true time is up to FILE_TIME_LAG later.
int64_t file_time(struct timespec stamp);
enum { FILE_TIME_LAG = 10 * MILLISECOND };

#endif
