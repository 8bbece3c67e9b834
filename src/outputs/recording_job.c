#include "src/outputs/recording_job.h"

#include "src/base/clock.h"

// A millisecond or so. When rounds are long, slices are too: nothing is tidied until the last one.
enum { TALLIES_PER_SLICE = 2048, MOST_SLICES_AT_ONCE = 16 };
#define ROUND_TIME_PER_SLICE (4 * MILLISECOND)

// Until the copy is whole, the trip to the other thread only lets a round of events in.
static void run(struct job *step) {
  struct recording_job *job = OWNER_OF(step, struct recording_job, job);
  if (!job->copied)
    return;
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  struct recording *recording = capture_symbolize(job->capture);
  job->use(job, recording);
  recording_free(recording);
  job->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void advance(struct job *step) {
  struct recording_job *job = OWNER_OF(step, struct recording_job, job);
  if (!job->copied) {
    uint64_t slices = 1 + (clock_now() - job->sliced_at) / ROUND_TIME_PER_SLICE;
    job->copied =
        capture_continue(job->capture, min_u64(slices, MOST_SLICES_AT_ONCE) * TALLIES_PER_SLICE);
    job->sliced_at = clock_now();
    worker_submit(job->worker, step);
    return;
  }
  capture_free(job->capture);
  job->capture = NULL;
  job->done(job);
}

void recording_job_start(struct recording_job *job, struct worker *worker, struct heap *heap,
                         const struct snapshot_request *request) {
  job->job = (struct job){.run = run, .done = advance};
  job->worker = worker;
  job->capture = capture_begin(heap, request);
  job->copied = false;
  job->sliced_at = clock_now();
  advance(&job->job);
}
