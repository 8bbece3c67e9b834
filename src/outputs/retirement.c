#include "src/outputs/retirement.h"

#include <malloc.h>

#include "src/model/ended.h"
#include "src/outputs/naming.h"

#define PAUSE SECOND

// Batches that wait for a debug file. Older ones make do with the names that they have.
enum { MOST_WAITING = 64 };

typedef ARRAY(struct heap_copy *) copy_list;

// Jobs run in order, and none is submitted during a copy, so every copy of the heap finds each
// process either in itself or here.
struct retired_processes {
  struct job job;
  struct heap_copy *batch; // not NULL while the job is under way
  copy_list named;         // for the draining thread to free
  uint64_t due;
  bool owes_trimming;

  // The resolving thread's.
  struct recording *recording;
  uint64_t peaks; // the number of the heap's peak that its AT_PEAK refers to
  copy_list waiting;
};

// A process holds nothing at a peak that came after its end.
static void merge_as_of(struct merge *merge, const struct recording *from, uint64_t from_peaks,
                        uint64_t peaks, const struct heap_filter *filter) {
  merge_recording(merge, from,
                  &(struct merge_part){.is_of_one_owner = filter->restricted,
                                       .owner = filter->owner,
                                       .left_out = from_peaks == peaks ? 0 : 1U << AT_PEAK});
}

static struct recording *name_batch(const struct heap_copy *batch, bool *is_final) {
  struct recording *named = recording_new();
  struct merge merge = merge_begin(named, DETAIL_ALL);
  *is_final = merge_named_copy(&merge, batch);
  merge_end(&merge);
  return named;
}

static void take_batch(struct job *job) {
  struct retired_processes *retired = OWNER_OF(job, struct retired_processes, job);
  if (retired->peaks != retired->batch->peaks)
    ARRAY_EACH(row, retired->recording->rows)
      row->amounts[AT_PEAK] = (struct amount){0, 0};
  retired->peaks = retired->batch->peaks;
  ARRAY_ADD(retired->waiting, retired->batch);

  struct merge merge = merge_begin(retired->recording, DETAIL_ALL);
  size_t kept = 0, count = retired->waiting.count;
  for (size_t i = 0; i < count; i++) {
    struct heap_copy *batch = retired->waiting.items[i];
    bool is_final;
    struct recording *named = name_batch(batch, &is_final);
    if (is_final || count - i > MOST_WAITING) {
      merge_as_of(&merge, named, batch->peaks, retired->peaks, &batch->filter);
      ARRAY_ADD(retired->named, batch);
    } else {
      retired->waiting.items[kept++] = batch;
    }
    recording_free(named);
  }
  retired->waiting.count = kept;
  merge_end(&merge);
  retired->recording = ended_keep_within(retired->recording, ENDED_BUDGET);
}

static void free_named(struct job *job) {
  struct retired_processes *retired = OWNER_OF(job, struct retired_processes, job);
  ARRAY_EACH(batch, retired->named)
    heap_copy_free(*batch);
  retired->named.count = 0;
  retired->batch = NULL;
}

// After a burst of processes, glibc would keep the freed pages between the blocks that remain.
static void trim(struct job *job) {
  malloc_trim(0);
  free(job);
}

void retirement_round(struct heap *heap, struct worker *worker, uint64_t now) {
  struct retired_processes *retired = heap->retired;
  if (now < retired->due || retired->batch != NULL || heap->pins > 0)
    return;
  retired->due = now + PAUSE;
  bool has_any = false;
  ARRAY_EACH(process, heap->processes)
    has_any |= process_may_retire(*process, now);
  if (!has_any && retired->owes_trimming)
    worker_submit(worker, must_copy(&(struct job){.run = trim}, sizeof(struct job)));
  retired->owes_trimming = has_any;
  if (!has_any)
    return;
  retired->batch = heap_copy_begin(heap, &(struct heap_filter){.retiring_at = now});
  heap_copy_continue(retired->batch, SIZE_MAX);
  heap_retire(heap, now);
  worker_submit(worker, &retired->job);
}

void merge_retired(struct merge *merge, struct heap_copy *copy) {
  const struct retired_processes *retired = copy->heap->retired;
  if (copy->filter.only != NULL)
    return;
  merge_as_of(merge, retired->recording, retired->peaks, copy->peaks, &copy->filter);
  ARRAY_EACH(process, retired->recording->processes)
    copy->hides_others |= copy->filter.restricted && process->owner != copy->filter.owner;
  ARRAY_EACH(batch, retired->waiting) {
    bool is_final;
    struct recording *named = name_batch(*batch, &is_final);
    merge_as_of(merge, named, (*batch)->peaks, copy->peaks, &copy->filter);
    recording_free(named);
  }
}

struct retired_processes *retired_processes_new(void) {
  struct retired_processes *retired = NEW(struct retired_processes);
  retired->job = (struct job){.run = take_batch, .done = free_named};
  retired->recording = recording_new();
  return retired;
}

void retired_processes_free(struct retired_processes *retired) {
  ARRAY_EACH(batch, retired->waiting)
    heap_copy_free(*batch);
  free(retired->waiting.items);
  free(retired->named.items);
  recording_free(retired->recording);
  free(retired);
}
