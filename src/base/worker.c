#include "src/base/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/memory.h"
#include "src/base/text.h"

// Waits are counted, not timed, so that suspending the whole process is not mistaken for a stuck
// job.
#define ONE_WAIT (100 * MILLISECOND)
enum { WAITS_UNTIL_STUCK = 20 };

struct job_queue {
  struct job *first, *last;
};

struct worker {
  struct loop *loop;
  struct watcher wake_up;
  pthread_t thread;
  pthread_mutex_t mutex; // guards the rest
  pthread_cond_t has_work, has_run;
  uint64_t submitted, run;
  int timed_out_waits; // since a job last ended
  struct job_queue waiting, finished;
  bool stopping;
};

static void push(struct job_queue *queue, struct job *job) {
  job->next = NULL;
  *(queue->first == NULL ? &queue->first : &queue->last->next) = job;
  queue->last = job;
}

static struct job *pop(struct job_queue *queue) {
  struct job *job = queue->first;
  if (job != NULL)
    queue->first = job->next;
  return job;
}

static void *work(void *argument) {
  struct worker *worker = argument;
  pthread_mutex_lock(&worker->mutex);
  while (worker->waiting.first != NULL || !worker->stopping) {
    struct job *job = pop(&worker->waiting);
    if (job == NULL) {
      pthread_cond_wait(&worker->has_work, &worker->mutex);
      continue;
    }
    pthread_mutex_unlock(&worker->mutex);
    bool has_last_step = job->done != NULL;
    job->run(job);
    pthread_mutex_lock(&worker->mutex);
    worker->run++;
    worker->timed_out_waits = 0;
    pthread_cond_broadcast(&worker->has_run);
    if (has_last_step) {
      push(&worker->finished, job);
      eventfd_write(worker->wake_up.fd, 1);
    }
  }
  pthread_mutex_unlock(&worker->mutex);
  return NULL;
}

static void collect_finished(struct watcher *watcher) {
  struct worker *worker = OWNER_OF(watcher, struct worker, wake_up);
  eventfd_t count;
  if (watcher->fd >= 0)
    eventfd_read(watcher->fd, &count);
  pthread_mutex_lock(&worker->mutex);
  struct job_queue finished = worker->finished;
  worker->finished.first = NULL;
  pthread_mutex_unlock(&worker->mutex);
  for (struct job *job; (job = pop(&finished)) != NULL;)
    job->done(job);
}

static struct worker *worker_new(struct loop *loop) {
  struct worker *worker = NEW(struct worker);
  *worker = (struct worker){.loop = loop,
                            .wake_up.fd = -1,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .has_work = PTHREAD_COND_INITIALIZER,
                            .has_run = PTHREAD_COND_INITIALIZER};
  return worker;
}

struct worker *worker_start_without_loop(void) {
  struct worker *worker = worker_new(NULL);
  if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
    say("cannot start a thread.\nRaise the limits on threads and memory (ulimit).");
    _exit(2);
  }
  return worker;
}

struct worker *worker_start(struct loop *loop) {
  struct worker *worker = worker_new(loop);
  int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (loop_watch(loop, &worker->wake_up, fd, EPOLLIN, collect_finished) &&
      pthread_create(&worker->thread, NULL, work, worker) == 0)
    return worker;
  loop_close(loop, &worker->wake_up);
  free(worker);
  return NULL;
}

struct loop *worker_loop(const struct worker *worker) {
  return worker->loop;
}

void worker_submit(struct worker *worker, struct job *job) {
  pthread_mutex_lock(&worker->mutex);
  push(&worker->waiting, job);
  worker->submitted++;
  pthread_cond_signal(&worker->has_work);
  pthread_mutex_unlock(&worker->mutex);
}

bool worker_catch_up(struct worker *worker) {
  pthread_mutex_lock(&worker->mutex);
  uint64_t wanted = worker->submitted;
  while (worker->run < wanted && worker->timed_out_waits < WAITS_UNTIL_STUCK) {
    uint64_t until = clock_wall() + ONE_WAIT, before = worker->run;
    struct timespec deadline = {(time_t)(until / SECOND), (long)(until % SECOND)};
    pthread_cond_timedwait(&worker->has_run, &worker->mutex, &deadline);
    worker->timed_out_waits += worker->run == before;
  }
  bool has_caught_up = worker->run >= wanted;
  pthread_mutex_unlock(&worker->mutex);
  return has_caught_up;
}

void worker_stop(struct worker *worker) {
  pthread_mutex_lock(&worker->mutex);
  worker->stopping = true;
  pthread_cond_signal(&worker->has_work);
  pthread_mutex_unlock(&worker->mutex);
  pthread_join(worker->thread, NULL);
  // A finished job may submit its next step.
  for (collect_finished(&worker->wake_up); worker->waiting.first != NULL;
       collect_finished(&worker->wake_up))
    work(worker);
  loop_close(worker->loop, &worker->wake_up);
  free(worker);
}
