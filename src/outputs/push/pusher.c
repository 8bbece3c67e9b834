#include "src/outputs/push/pusher.h"

#include "src/base/clock.h"
#include "src/outputs/push/payload.h"
#include "src/outputs/snapshot_job.h"

struct pusher {
  struct heap *heap;
  struct sender *sender;
  uint64_t period, due;
  struct snapshot_job job; // its snapshot is NULL while it is idle
  struct snapshot *previous;
};

static const struct snapshot_request all_live = {.view = VIEW_LIVE};

static void pack(struct snapshot_job *job) {
  struct pusher *pusher = OWNER_OF(job, struct pusher, job);
  const struct snapshot *current = job->snapshot, *previous = pusher->previous;
  uint64_t span = current->duration - (previous != NULL ? previous->duration : 0);
  struct upload upload = {.from = current->wall_time - span, .until = current->wall_time};
  upload.profile = payload_encode(current, previous, &upload.size);
  sender_add(pusher->sender, upload);
}

static void move_on(struct snapshot_job *job) {
  struct pusher *pusher = OWNER_OF(job, struct pusher, job);
  if (pusher->previous != NULL)
    snapshot_free(pusher->previous);
  pusher->previous = job->snapshot;
  job->snapshot = NULL;
}

struct pusher *pusher_start(const struct push_settings *settings, struct push_counts *counts,
                            struct heap *heap) {
  struct pusher pusher = {.heap = heap,
                          .sender = sender_start(settings, counts),
                          .period = settings->period,
                          .due = clock_now() + settings->period,
                          .job = {.use = pack, .done = move_on}};
  return pusher.sender == NULL ? NULL : must_copy(&pusher, sizeof pusher);
}

void pusher_round(struct pusher *pusher, struct worker *worker, uint64_t now) {
  if (pusher->job.snapshot == NULL && clock_take_turn(&pusher->due, pusher->period, now) &&
      pusher->heap->images_seen > 0)
    snapshot_job_start(&pusher->job, worker, pusher->heap, &all_live, IN_SLICES);
}

void pusher_stop(struct pusher *pusher) {
  if (pusher->heap->images_seen > 0) {
    pusher->job.snapshot = snapshot_take(pusher->heap, &all_live);
    pack(&pusher->job);
    move_on(&pusher->job);
    snapshot_free(pusher->previous);
  }
  sender_stop(pusher->sender);
  free(pusher);
}
