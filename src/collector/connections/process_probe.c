#include "src/collector/connections/process_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "include/heapprof_wire.h"
#include "src/collector/util/files.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 // Linux 6.5
#endif

enum { LARGEST_MAPS = 64 << 20 };

// NULL if it cannot be read.
static char *load(pid_t pid, const char *name) {
  char path[64], *text = NULL;
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  file_load(AT_FDCWD, path, LARGEST_MAPS, &text, NULL);
  return text;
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
