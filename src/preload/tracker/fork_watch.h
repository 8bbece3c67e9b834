// The tracker's lock, in a page that the kernel wipes in every child of fork or raw clone. So a
// child never finds the lock held, and learns that it is a child without a system call.
// Safe inside malloc.
#ifndef PRELOAD_TRACKER_FORK_WATCH_H
#define PRELOAD_TRACKER_FORK_WATCH_H

#include "src/preload/os/lock.h"

struct process_page {
  struct lock lock;
  bool settled; // false in a new child; guarded by the lock
};

struct fork_watch {
  struct process_page *page;
  long pid; // 0 unless the kernel (or emulator) cannot wipe, and each use must compare pids
};

// Returns false if memory is short.
bool fork_watch_start(struct fork_watch *watch);

// Wipes the page, as the kernel would have, if this is a new child.
void fork_watch_compare_pids(struct fork_watch *watch);

static inline struct process_page *fork_watch_page(struct fork_watch *watch) {
  if (UNLIKELY(watch->pid != 0))
    fork_watch_compare_pids(watch);
  return watch->page;
}

#endif
