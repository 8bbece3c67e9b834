// Takes a snapshot a slice at a time between rounds, and then uses it on the resolving thread.
#ifndef OUTPUTS_SNAPSHOT_JOB_H
#define OUTPUTS_SNAPSHOT_JOB_H

#include "src/base/worker.h"
#include "src/outputs/snapshot.h"

// Embedded in its owner, which sets the first two.
struct snapshot_job {
  void (*use)(struct snapshot_job *job);  // on the resolving thread
  void (*done)(struct snapshot_job *job); // afterwards, on the draining thread; may free the job
  struct snapshot *snapshot;              // the owner's to free, in `done` or later
  struct job job;
  struct worker *worker;
  bool copied;
};

// AT_ONCE is for a moment that will not last.
enum copy_pace { IN_SLICES, AT_ONCE };

void snapshot_job_start(struct snapshot_job *job, struct worker *worker, struct heap *heap,
                        const struct snapshot_request *request, enum copy_pace pace);

#endif
