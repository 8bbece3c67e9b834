#include "src/outputs/push/pusher.h"

#include "src/base/clock.h"
#include "src/outputs/heap_job.h"
#include "src/outputs/series.h"
#include "src/report/gaps.h"

struct pusher {
  struct heap *heap;
  struct sender *sender;
  uint64_t period, due;
  struct heap_job job;
  struct recording *previous; // the resolving thread's
};

static const struct heap_filter by_name = {.detail = DETAIL_BY_NAME};

static void pack(struct heap_job *job, struct recording *current) {
  struct pusher *pusher = OWNER_OF(job, struct pusher, job);
  struct recording *since = series_since(current, pusher->previous);
  struct upload upload = {.from = since->wall_time - since->duration, .until = since->wall_time};
  upload.profile = report_pprof(since, (struct pprof_options){.inuse = LIVE}, &upload.size);
  sender_add(pusher->sender, upload);
  recording_free(since);
  recording_free(pusher->previous);
  pusher->previous = current;
}

struct pusher *pusher_start(const struct push_settings *settings, struct push_counts *counts,
                            struct heap *heap) {
  struct pusher pusher = {.heap = heap,
                          .sender = sender_start(settings, counts),
                          .period = settings->period,
                          .due = clock_now() + settings->period,
                          .job = {.use = pack}};
  return pusher.sender == NULL ? NULL : must_copy(&pusher, sizeof pusher);
}

void pusher_round(struct pusher *pusher, struct worker *worker, uint64_t now) {
  if (pusher->job.copy == NULL && clock_take_turn(&pusher->due, pusher->period, now) &&
      pusher->heap->images_seen > 0)
    heap_job_start(&pusher->job, worker, pusher->heap, &by_name, IN_SLICES);
}

void pusher_stop(struct pusher *pusher) {
  if (pusher->heap->images_seen > 0)
    pack(&pusher->job, heap_record_now(pusher->heap, &by_name));
  recording_free(pusher->previous);
  sender_stop(pusher->sender);
  free(pusher);
}
