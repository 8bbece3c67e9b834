#include "src/outputs/heap_job.h"

#include <malloc.h>

#include "src/base/clock.h"
#include "src/common/setting_values.h"
#include "src/outputs/naming.h"
#include "src/outputs/retirement.h"

// A slice takes about a millisecond. After a long round several are copied at once, because the
// heap cannot be tidied until the copy is complete.
enum { SITES_PER_SLICE = 4096, MOST_SLICES_AT_ONCE = 8 };
#define ROUND_TIME_PER_SLICE (2 * MILLISECOND)

enum { LARGE_COPY_ROWS = 32768 };

static struct recording *name_all(struct heap_copy *copy) {
  struct recording *recording = recording_new();
  recording_copy_header(recording, copy->recording);
  struct merge merge = merge_begin(recording, copy->filter.detail);
  merge_retired(&merge, copy);
  merge_named_copy(&merge, copy);
  merge_end(&merge);
  if (copy->filter.running_only)
    ARRAY_EACH(row, recording->rows)
      row->amounts[AT_EXIT] = row_amount(recording, row, LIVE);
  if (copy->hides_others)
    recording_add_gap(recording, &(struct gap){.reason = GAP_SHARED_PEAK});
  if (recording->interval == 0)
    recording->interval = DEFAULT_INTERVAL;
  // Its rows are no longer needed, and what comes next may take as much memory again.
  recording_free(copy->recording);
  copy->recording = NULL;
  return recording;
}

// Until the copy is complete this does nothing: the round trip through the worker only lets the
// draining thread handle events between slices.
static void run(struct job *step) {
  struct heap_job *job = OWNER_OF(step, struct heap_job, job);
  if (!job->is_copied)
    return;
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  bool is_large = job->copy->recording->rows.count >= LARGE_COPY_ROWS;
  job->use(job, name_all(job->copy));
  if (is_large)
    malloc_trim(0); // or glibc would keep what the copy took
  job->cost += clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void copy_more(struct heap_job *job, size_t sites) {
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  job->is_copied = heap_copy_continue(job->copy, sites);
  job->cost += clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
  job->sliced_at = clock_now();
  worker_submit(job->worker, &job->job);
}

static void advance(struct job *step) {
  struct heap_job *job = OWNER_OF(step, struct heap_job, job);
  if (!job->is_copied) {
    uint64_t slices = 1 + (clock_now() - job->sliced_at) / ROUND_TIME_PER_SLICE;
    copy_more(job, min_u64(slices, MOST_SLICES_AT_ONCE) * SITES_PER_SLICE);
    return;
  }
  heap_copy_free(job->copy);
  job->copy = NULL;
  if (job->done != NULL)
    job->done(job);
}

void heap_job_start(struct heap_job *job, struct worker *worker, struct heap *heap,
                    const struct heap_filter *filter, enum copy_pace pace) {
  *job = (struct heap_job){.use = job->use,
                           .done = job->done,
                           .copy = heap_copy_begin(heap, filter),
                           .job = {.run = run, .done = advance},
                           .worker = worker};
  copy_more(job, pace == AT_ONCE ? SIZE_MAX : SITES_PER_SLICE);
}

struct recording *heap_record_now(struct heap *heap, const struct heap_filter *filter) {
  struct heap_copy *copy = heap_copy_begin(heap, filter);
  heap_copy_continue(copy, SIZE_MAX);
  struct recording *recording = name_all(copy);
  heap_copy_free(copy);
  return recording;
}
