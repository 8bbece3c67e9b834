// Loads and starts the library in a running process, and stops it again. If this process is killed
// at any moment, the other one runs on. docs/attach.md has the method.
//
// The caller blocks SIGCHLD in all its threads, and the terminal's stop signals during each call.
// Each function says why if it fails.
#ifndef LINUX_ATTACH_ATTACH_H
#define LINUX_ATTACH_ATTACH_H

#include <sys/types.h>

#include "src/common/attach_request.h"

struct attach_options {
  const char *library;
  char *const *settings; // "NAME=value"
  size_t setting_count;
  const char *socket, *token; // for a kernel that cannot hand over a socket
};

struct attachment {
  pid_t pid;
  char name[WIRE_NAME_SIZE];
  int lock;           // keeps a second `heapprof attach` away
  int connection;     // the process's stream, for the caller to take; -1 if it came to `socket`
  bool was_recording; // since its start, so that no block is unknown
  uint64_t borrowed_for, stopped_for; // how long one thread was paused, and how long all were
  struct patch patches[MOST_PATCHES];
  size_t patch_count;
};

// Makes the checks that need no thread to be stopped.
bool attach_open(struct attachment *attachment, pid_t pid);

bool attach_start(struct attachment *attachment, const struct attach_options *options);

// For the process itself, or one that it has forked since. Call once the collector has hung up.
void attach_stop(const struct attachment *attachment, pid_t pid);

#endif
