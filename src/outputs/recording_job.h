// Makes a recording of a running collector without holding up its events: the heap is copied a
// slice at a time between rounds, and the rest happens on the resolving thread.
#ifndef OUTPUTS_RECORDING_JOB_H
#define OUTPUTS_RECORDING_JOB_H

#include "src/base/worker.h"
#include "src/outputs/capture.h"

// Embedded in its owner, which sets the first two.
struct recording_job {
  void (*use)(struct recording_job *job, struct recording *recording); // on the resolving thread
  void (*done)(struct recording_job *job); // afterwards, on the draining thread; may free the job
  struct job job;
  struct worker *worker;
  struct capture *capture; // not NULL while the job is under way
  uint64_t sliced_at;
  bool copied;
  uint64_t cost; // processor time that it took on the resolving thread
};

void recording_job_start(struct recording_job *job, struct worker *worker, struct heap *heap,
                         const struct snapshot_request *request);

#endif
