// Who a profiled process is, and with whose rights its files are read.
#ifndef BASE_IDENTITY_H
#define BASE_IDENTITY_H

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
  pid_t pid;           // in the collector's pid namespace; 0 if it is not visible there
  pid_t own_pid;       // in the host's own pid namespace
  uint64_t start_time; // CLOCK_MONOTONIC, of its exec or fork
  struct credentials reader;
  uint64_t exec_time;   // of its exec, or of the last one before it was forked
  int64_t clock_offset; // how far its CLOCK_MONOTONIC is ahead of ours; the times here are ours
  char name[16];        // as the kernel has it
};

#endif
