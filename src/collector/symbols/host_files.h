// Opens files as a host sees them, and only those that the host's user could open.
// Any thread may use these.
#ifndef COLLECTOR_SYMBOLS_HOST_FILES_H
#define COLLECTOR_SYMBOLS_HOST_FILES_H

#include <sys/types.h>

#include "src/common/basics.h"

enum { CREDENTIALS_MAX_GROUPS = 64 };

struct credentials {
  uid_t uid;
  gid_t gid;
  size_t group_count;
  gid_t groups[CREDENTIALS_MAX_GROUPS];
};

struct host_identity {
  pid_t pid;           // as the collector sees it; 0 if it cannot
  pid_t own_pid;       // as the host sees it
  uint64_t start_time; // CLOCK_MONOTONIC, of its exec or fork
  struct credentials reader;
};

#endif
