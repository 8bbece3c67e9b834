#include "src/linux/process_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "include/heapprof_wire.h"
#include "src/base/files.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 // Linux 6.5
#endif

// PIDFD_GET_INFO, which older kernel headers lack.
struct pidfd_report {
  uint64_t mask, cgroup;
  uint32_t identities[11];
  int32_t exit_code;
};
#define PIDFD_REPORT _IOWR(0xff, 11, struct pidfd_report)
enum { PIDFD_REPORT_EXIT = 8 };

enum { LARGEST_MAPS = 64 << 20 };

// NULL if it cannot be read.
static char *load(pid_t pid, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  return file_text(AT_FDCWD, path, LARGEST_MAPS);
}

int probe_open_pidfd(int socket, pid_t pid) {
  int pidfd = -1;
  socklen_t size = sizeof pidfd;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) == 0)
    return pidfd;
  return pid == 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
}

uint64_t probe_pid_inode(int pidfd) {
  struct stat status;
  return pidfd >= 0 && fstat(pidfd, &status) == 0 ? status.st_ino : 0;
}

bool probe_has_ended(pid_t pid) {
  if (kill(pid, 0) != 0 && errno == ESRCH)
    return true;
  // A main thread that leaves before the others is a zombie too.
  char *status = load(pid, "status");
  bool ended = status != NULL && strstr(status, "\nState:\tZ") != NULL &&
               strstr(status, "\nThreads:\t1\n") != NULL;
  free(status);
  return ended;
}

pid_t probe_parent(pid_t pid) {
  char *stat = load(pid, "stat");
  const char *after_name = stat != NULL ? strrchr(stat, ')') : NULL;
  pid_t parent = 0;
  if (after_name != NULL)
    sscanf(after_name, ") %*c %d", &parent);
  free(stat);
  return parent;
}

// A link that the kernel will not show gives EACCES, and one that a zombie has lost gives ENOENT.
static bool may_trace(pid_t pid) {
  char path[64], target[1];
  snprintf(path, sizeof path, "/proc/%d/exe", pid);
  return readlink(path, target, sizeof target) >= 0 || errno != EACCES;
}

int probe_wait_status(int pidfd, pid_t pid) {
  // A zombie's wait status is the last field. Those who may not trace the process are shown 0
  // there.
  char *stat = load(pid, "stat");
  const char *state = stat != NULL ? strrchr(stat, ')') : NULL;
  int status = state != NULL && strncmp(state, ") Z", 3) == 0
                   ? (int)strtol(strrchr(state, ' '), NULL, 10)
                   : -1;
  bool is_hidden = status == 0 && !may_trace(pid);
  free(stat);
  struct pidfd_report report = {.mask = PIDFD_REPORT_EXIT};
  if (ioctl(pidfd, PIDFD_REPORT, &report) == 0 && (report.mask & PIDFD_REPORT_EXIT))
    return report.exit_code;
  return is_hidden ? -1 : status;
}

bool probe_is_hidden(pid_t pid) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/maps", pid);
  int maps = open(path, O_RDONLY | O_CLOEXEC);
  return maps < 0 || close(maps) != 0;
}

static bool has_mappings_but_no_outbox(pid_t pid) {
  char *maps = load(pid, "maps");
  bool result = maps != NULL && maps[0] != '\0' && strstr(maps, "/memfd:" WIRE_OUTBOX_NAME) == NULL;
  free(maps);
  return result;
}

// Twice, because a process that exits during one reading cuts it short.
bool probe_has_lost_outbox(pid_t pid) {
  int readings = 0;
  while (readings < 2 && has_mappings_but_no_outbox(pid))
    readings++;
  return readings == 2;
}

// 0 if it is hidden.
static uint64_t namespace_of(const char *folder, const char *kind) {
  char path[64];
  snprintf(path, sizeof path, "%s/ns/%s", folder, kind);
  struct stat status;
  return stat(path, &status) == 0 ? status.st_ino : 0;
}

// The file is about the process's children, who differ from it once it has called unshare.
static bool read_clock_offset(const char *folder, int64_t *offset) {
  char path[64];
  snprintf(path, sizeof path, "%s/timens_offsets", folder);
  char *text = file_text(AT_FDCWD, path, LARGEST_MAPS);
  long long seconds, nanoseconds;
  bool is_read = text != NULL && sscanf(text, "%*s %lld %lld", &seconds, &nanoseconds) == 2;
  free(text);
  if (is_read)
    *offset = seconds * (int64_t)SECOND + nanoseconds;
  return is_read && namespace_of(folder, "time") == namespace_of(folder, "time_for_children");
}

bool probe_clock_offset(pid_t pid, int64_t *offset) {
  char folder[32];
  snprintf(folder, sizeof folder, "/proc/%d", pid);
  int64_t theirs = 0, ours = 0;
  // A kernel without time namespaces gives 0 for both.
  bool is_known = namespace_of(folder, "time") == namespace_of("/proc/self", "time") ||
                  (read_clock_offset(folder, &theirs) && read_clock_offset("/proc/self", &ours));
  *offset = theirs - ours;
  return is_known;
}

size_t probe_listen_queue_size(void) {
  char *text = file_text(AT_FDCWD, "/proc/sys/net/core/somaxconn", LARGEST_MAPS);
  size_t size = text != NULL ? min_u64(strtoul(text, NULL, 10), SOMAXCONN) : SOMAXCONN;
  free(text);
  return size;
}
