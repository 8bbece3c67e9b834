// The one job behind every output: copy the heap through a filter, a slice at a time between
// rounds of events, and then name its frames and use the recording on the resolving thread.
#ifndef OUTPUTS_HEAP_JOB_H
#define OUTPUTS_HEAP_JOB_H

#include "src/base/worker.h"
#include "src/heap/copy.h"

// Embedded in its owner, which sets the first two fields.
struct heap_job {
  void (*use)(struct heap_job *job, struct recording *recording); // takes over the recording
  void (*done)(struct heap_job *job); // if set: afterwards, on the draining thread; may free it
  struct heap_copy *copy;             // not NULL while the job is under way
  uint64_t cost;                      // processor time that it took on both threads
  struct job job;
  struct worker *worker;
  uint64_t sliced_at;
  bool is_copied;
};

// AT_ONCE copies all before any further event, for a snapshot of one exact moment.
enum copy_pace { IN_SLICES, AT_ONCE };

void heap_job_start(struct heap_job *job, struct worker *worker, struct heap *heap,
                    const struct heap_filter *filter, enum copy_pace pace);

// The same on one thread, once the worker has stopped. The caller frees the result.
struct recording *heap_record_now(struct heap *heap, const struct heap_filter *filter);

#endif
