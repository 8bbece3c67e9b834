// Adds and removes a process's samples. A block that several processes hold through fork has one
// owner among the running ones, in whose rows it is LIVE: the process that allocated it, or, once
// that has freed it or ended, another holder.
#ifndef HEAP_OWNERSHIP_H
#define HEAP_OWNERSHIP_H

#include "src/heap/heap.h"

enum sample_flag {
  SAMPLE_OWNED = 1,
  SAMPLE_SHARED = 2,      // a relative may hold it too
  SAMPLE_LEFT_BEHIND = 4, // it is AT_EXIT in the process that allocated it, and so not here
  SAMPLE_STALE = 8,       // the replay under way has not shown that it is still live
};

// Replaces any other sample at the same address, whose free must have bypassed the hooks.
// A sample that is `restored` may already be known, or be held by relatives.
void ownership_add(struct process *process, struct site *site, enum row_kind kind,
                   const struct wire_alloc *record, bool restored);
void ownership_remove(struct process *process, uint64_t address);

// Samples that are not restored between these two were freed while no collector was reading.
void ownership_begin_replay(struct process *process);
void ownership_end_replay(struct process *process);

// Moves a running process to `state`. Its rows keep their last figures, and its blocks pass to
// running relatives.
void ownership_end(struct process *process, enum process_state state);

// For an ended process whose heap was replaced.
void ownership_drop_all(struct process *process);

#endif
