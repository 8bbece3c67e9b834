// Reports OOM kills, and cgroups that near their limit. For the draining thread; a thread of its
// own reads the cgroups.
#ifndef OUTPUTS_FLIGHT_MEMORY_WATCH_H
#define OUTPUTS_FLIGHT_MEMORY_WATCH_H

#include "src/base/worker.h"
#include "src/heap/heap.h"
#include "src/linux/cgroup_watch.h"

typedef ARRAY(struct watched_process *) watched_list;

struct memory_watch {
  // Set by the owner. `limit` is 0 if the cgroup has none.
  void (*on_oom_kill)(struct memory_watch *watch, const struct process *process, uint64_t limit);
  void (*on_near_limit)(struct memory_watch *watch, const struct process *process, uint64_t usage,
                        uint64_t limit);
  double near_limit; // the part of a limit that counts as near; 0 for none
  struct heap *heap;

  uint64_t images_seen;
  uint64_t first_start; // when the first process was seen; 0 until then
  bool has_seen_limit;

  struct worker *worker;
  watched_list running, started, ended; // the last two are changes for the next job to apply
  uint64_t due;
  bool is_under_way;

  // The worker's, while the job is under way.
  struct cgroup_job {
    struct job job;
    struct cgroup_watch cgroups;
    watched_list started, ended;
    struct crossing crossing;
    uint64_t poll_due, next_due;
  } job;
};

// False if the thread cannot be created.
bool memory_watch_start(struct memory_watch *watch, struct loop *loop);

// Call after each draining, and before the heap is tidied.
void memory_watch_round(struct memory_watch *watch, uint64_t now);

// Reports any remaining OOM kills first. Does nothing the second time.
void memory_watch_stop(struct memory_watch *watch);

#endif
