// Has the resolving thread look for descendants of ours that have never connected. No host can tell
// of a program that it starts by posix_spawn or vfork.
#ifndef OUTPUTS_CENSUS_H
#define OUTPUTS_CENSUS_H

#include "src/base/worker.h"
#include "src/heap/heap.h"

typedef ARRAY(pid_t) pid_list;

// Does nothing while it is all zeros.
struct census {
  struct job job;
  struct heap *heap;
  pid_list outsiders; // children that we had before the command
  ARRAY(struct absentee) found;
  pid_list suspects; // unknown at the last count, perhaps only because they were starting
  uint64_t due, cost;
  bool is_under_way;
};

// Before `command`, our child, has begun to run.
void census_start(struct census *census, struct heap *heap, pid_t command);
void census_tick(struct census *census, struct worker *worker);

// After the worker has stopped.
void census_close(struct census *census);

#endif
