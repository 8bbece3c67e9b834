#include "src/outputs/snapshot_job.h"

// A few milliseconds. Each slice waits for a round, so smaller ones make a large scrape slow.
enum { TALLIES_PER_SLICE = 65536 };

static void use_if_copied(struct job *step) {
  struct snapshot_job *job = OWNER_OF(step, struct snapshot_job, job);
  if (job->copied)
    job->use(job);
}

static void copy_more(struct snapshot_job *job, size_t tallies) {
  job->copied = snapshot_continue(job->snapshot, tallies);
  worker_submit(job->worker, &job->job);
}

static void go_on(struct job *step) {
  struct snapshot_job *job = OWNER_OF(step, struct snapshot_job, job);
  if (job->copied)
    job->done(job);
  else
    copy_more(job, TALLIES_PER_SLICE);
}

void snapshot_job_start(struct snapshot_job *job, struct worker *worker, struct heap *heap,
                        const struct snapshot_request *request, enum copy_pace pace) {
  job->job = (struct job){.run = use_if_copied, .done = go_on};
  job->worker = worker;
  job->snapshot = snapshot_begin(heap, request);
  copy_more(job, pace == AT_ONCE ? SIZE_MAX : TALLIES_PER_SLICE);
}
