// The command that `run` profiles: starting it, passing signals on, and learning how it ended.
#ifndef TOOLS_CHILD_H
#define TOOLS_CHILD_H

#include <signal.h>

#include "tools/collector.h"

struct child {
  pid_t pid;
  int gate; // the child waits on this until the collector is ready
  sigset_t watched;
  struct watcher signals;
  struct heap *heap;
  bool has_ended, has_orphans;
  bool stop_waiting; // a signal has asked us not to wait for descendants
  bool terminated;   // SIGTERM came, from someone who may not send a second one
  int wait_status;
};

// Forks a child, which calls `prepare` and then waits to be released. Says why if it fails.
bool child_fork(struct child *child, char **command, void (*prepare)(void *), void *context);

// Lets the child run its command. Returns 0, or the errno value with which that failed.
int child_release(struct child *child, struct collector *collector);

// Ends a child that has not been released.
void child_cancel(struct child *child);

#endif
