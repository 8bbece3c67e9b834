// Has the resolving thread look for descendants of ours that have never connected. The library
// cannot report a program that it starts by posix_spawn or vfork.
#ifndef OUTPUTS_UNPROFILED_SCAN_H
#define OUTPUTS_UNPROFILED_SCAN_H

#include "src/base/worker.h"
#include "src/heap/heap.h"
#include "src/linux/descendants.h"

// Does nothing while it is all zeros.
struct unprofiled_scan {
  struct job job;
  struct heap *heap;
  pid_list outsiders; // children that we had before the command
  program_list found;
  pid_list suspects; // unknown at the last count, perhaps only because they were starting
  uint64_t due, cost;
  bool is_under_way;
};

// Before `command`, our child, has begun to run.
void unprofiled_scan_start(struct unprofiled_scan *scan, struct heap *heap, pid_t command);
void unprofiled_scan_tick(struct unprofiled_scan *scan, struct worker *worker);

// After the worker has stopped.
void unprofiled_scan_close(struct unprofiled_scan *scan);

#endif
