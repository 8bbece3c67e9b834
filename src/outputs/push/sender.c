#include "src/outputs/push/sender.h"

#include <pthread.h>

#include "src/base/clock.h"
#include "src/base/text.h"

#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define LONGEST_RETRY_AFTER (300 * SECOND)
#define TIME_TO_STOP (3 * SECOND)
#define NEVER UINT64_MAX

enum { MOST_QUEUED = 64, MOST_QUEUED_BYTES = 8 << 20, MOST_ATTEMPTS = 10 };

struct sender {
  const struct push_settings *settings;
  struct push_counts *counts;
  struct push_target *target;
  pthread_t thread;
  _Atomic uint64_t deadline; // NEVER until it is to stop
  uint64_t pause;            // between attempts; 0 while all is well
  uint64_t drops_reported;

  pthread_mutex_t mutex; // guards the rest
  pthread_cond_t changed;
  struct upload *queue; // oldest first
  size_t queued;
};

static void discard(struct upload *upload) {
  free(upload->profile);
  free(upload);
}

static struct upload *dequeue(struct sender *sender) {
  struct upload *upload = sender->queue;
  sender->queue = upload->next;
  sender->queued--;
  sender->counts->queued_bytes -= upload->size;
  return upload;
}

static void drop_oldest(struct sender *sender) {
  discard(dequeue(sender));
  sender->counts->dropped++;
}

static void enqueue(struct sender *sender, struct upload *upload, struct upload **place) {
  upload->next = *place;
  *place = upload;
  sender->queued++;
  sender->counts->queued_bytes += upload->size;
  while (sender->queue != NULL &&
         (sender->queued > MOST_QUEUED || sender->counts->queued_bytes > MOST_QUEUED_BYTES))
    drop_oldest(sender);
}

// Prints one message when pushes start failing, and one when they recover. Returns when to try
// next.
static uint64_t take_result(struct sender *sender, const struct upload_result *result) {
  const struct push_settings *settings = sender->settings;
  if (result->outcome == UPLOAD_ACCEPTED) {
    uint64_t dropped = sender->counts->dropped;
    if (sender->pause != 0 || dropped != sender->drops_reported)
      say("pushing to %s works again; %lu profiles were dropped.", settings->url,
          dropped - sender->drops_reported);
    sender->drops_reported = dropped;
    sender->counts->accepted++;
    return sender->pause = 0;
  }
  if (sender->pause == 0)
    say("cannot push to %s: %s.\nProfiling goes on, and pushing resumes when it can.",
        settings->url, result->problem);
  sender->counts->failures++;
  uint64_t longest = min_u64(settings->period, LONGEST_PAUSE);
  sender->pause = min_u64(max_u64(2 * sender->pause, FIRST_PAUSE), longest);
  if (result->outcome == UPLOAD_REFUSED)
    return 0;
  return clock_now() + max_u64(sender->pause, min_u64(result->retry_after, LONGEST_RETRY_AFTER));
}

// Returns false once it is time to stop. The mutex is held.
static bool wait_for_turn(struct sender *sender, uint64_t time) {
  struct timespec until = {(time_t)(time / SECOND), (long)(time % SECOND)};
  while (sender->deadline == NEVER && (sender->queue == NULL || clock_now() < time)) {
    if (sender->queue == NULL)
      pthread_cond_wait(&sender->changed, &sender->mutex);
    else
      pthread_cond_clockwait(&sender->changed, &sender->mutex, CLOCK_MONOTONIC, &until);
  }
  return sender->queue != NULL && clock_now() < sender->deadline;
}

static void *send_all(void *argument) {
  struct sender *sender = argument;
  pthread_mutex_lock(&sender->mutex);
  for (uint64_t next_turn = 0; wait_for_turn(sender, next_turn);) {
    struct upload *upload = dequeue(sender);
    bool is_stopping = sender->deadline != NEVER;
    pthread_mutex_unlock(&sender->mutex);
    struct upload_result result = push_target_upload(sender->target, upload);
    next_turn = take_result(sender, &result);
    pthread_mutex_lock(&sender->mutex);
    if (result.outcome == UPLOAD_WORTH_RETRYING && ++upload->attempts < MOST_ATTEMPTS) {
      enqueue(sender, upload, &sender->queue);
    } else {
      sender->counts->dropped += result.outcome != UPLOAD_ACCEPTED;
      discard(upload);
    }
    if (is_stopping && result.outcome == UPLOAD_WORTH_RETRYING)
      break;
  }
  pthread_mutex_unlock(&sender->mutex);
  return NULL;
}

struct sender *sender_start(const struct push_settings *settings, struct push_counts *counts) {
  struct sender *sender = NEW(struct sender);
  *sender = (struct sender){.settings = settings,
                            .counts = counts,
                            .deadline = NEVER,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
  sender->target = push_target_open(settings, &sender->deadline);
  if (sender->target != NULL) {
    if (pthread_create(&sender->thread, NULL, send_all, sender) == 0)
      return sender;
    say("cannot start a thread for --push.\nRaise the limit on threads (ulimit -u).");
    push_target_close(sender->target);
  }
  free(sender);
  return NULL;
}

void sender_add(struct sender *sender, struct upload upload) {
  pthread_mutex_lock(&sender->mutex);
  struct upload **end = &sender->queue;
  while (*end != NULL)
    end = &(*end)->next;
  enqueue(sender, must_copy(&upload, sizeof upload), end);
  pthread_cond_signal(&sender->changed);
  pthread_mutex_unlock(&sender->mutex);
}

void sender_stop(struct sender *sender) {
  pthread_mutex_lock(&sender->mutex);
  sender->deadline = clock_now() + TIME_TO_STOP;
  pthread_cond_signal(&sender->changed);
  pthread_mutex_unlock(&sender->mutex);
  pthread_join(sender->thread, NULL);
  while (sender->queue != NULL)
    drop_oldest(sender);
  uint64_t dropped = sender->counts->dropped;
  if (dropped > 0)
    say("%lu of %lu profiles did not reach %s.", dropped, dropped + sender->counts->accepted,
        sender->settings->url);
  push_target_close(sender->target);
  free(sender);
}
