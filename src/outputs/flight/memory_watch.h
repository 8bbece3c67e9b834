// Follows each running process's cgroup, to see OOM kills and limits that draw near.
// For the draining thread.
#ifndef OUTPUTS_FLIGHT_MEMORY_WATCH_H
#define OUTPUTS_FLIGHT_MEMORY_WATCH_H

#include "src/heap/heap.h"
#include "src/linux/cgroup.h"
#include "src/linux/cgroup_tree.h"

struct watched_process {
  struct process *process;
  struct cgroup_node *cgroup; // NULL if unknown
  uint64_t look_at;           // for a move to another cgroup
};

struct memory_watch {
  // Set by the owner. `limit` is 0 if the cgroup has none.
  void (*on_oom_kill)(struct memory_watch *watch, const struct process *process, uint64_t limit);
  struct heap *heap;

  struct cgroup_mount mount;
  struct cgroup_tree tree;
  struct cgroup_node *own; // the best guess for a process that ended before we could look
  ARRAY(struct watched_process) processes;
  uint64_t images_seen, refresh_at;
  bool has_seen_limit;
};

struct crossing {
  const struct process *process; // one of those in the cgroup
  uint64_t usage, limit;
};

void memory_watch_start(struct memory_watch *watch);
void memory_watch_stop(struct memory_watch *watch);

// Call after each draining, and before the heap is tidied.
void memory_watch_round(struct memory_watch *watch, uint64_t now);

// Finds a cgroup whose use, without file cache, has risen to `fraction` of its limit.
bool memory_watch_find_crossing(struct memory_watch *watch, double fraction, uint64_t now,
                                struct crossing *crossing);

#endif
