// Threads that allocate a batch of blocks in one phase and free it in the next.
#include <pthread.h>

#include "bench/allocation/allocation.h"

enum { WORKERS = 4, BLOCKS = 1000, BLOCK_SIZE = 1024 };

struct worker {
  pthread_t thread;
  struct crew *crew;
  struct worker *frees_for; // whose blocks it frees
  void *blocks[BLOCKS];
};

struct crew {
  struct worker workers[WORKERS];
  pthread_barrier_t phase; // of the workers and the timing thread
  bool dismissed;
};

static void *allocate_blocks(void *argument) {
  struct worker *worker = argument;
  for (int i = 0; i < BLOCKS; i++)
    worker->blocks[i] = allocate(BLOCK_SIZE);
  return NULL;
}

static void *free_blocks(void *argument) {
  const struct worker *worker = argument;
  for (int i = 0; i < BLOCKS; i++)
    free(worker->frees_for->blocks[i]);
  return NULL;
}

static void *work_until_dismissed(void *argument) {
  struct worker *worker = argument;
  for (;;) {
    pthread_barrier_wait(&worker->crew->phase);
    if (worker->crew->dismissed)
      return NULL;
    allocate_blocks(worker);
    pthread_barrier_wait(&worker->crew->phase);
    free_blocks(worker);
    pthread_barrier_wait(&worker->crew->phase);
  }
}

static void form(struct crew *crew, int neighbour_distance) {
  crew->dismissed = false;
  for (int i = 0; i < WORKERS; i++) {
    crew->workers[i].crew = crew;
    crew->workers[i].frees_for = &crew->workers[(i + neighbour_distance) % WORKERS];
  }
}

static void start(struct crew *crew, void *(*job)(void *)) {
  for (int i = 0; i < WORKERS; i++)
    if (pthread_create(&crew->workers[i].thread, NULL, job, &crew->workers[i]) != 0)
      bench_fail("cannot start a thread");
}

static void join(struct crew *crew) {
  for (int i = 0; i < WORKERS; i++)
    pthread_join(crew->workers[i].thread, NULL);
}

static void BM_ShortLived(struct bench_state *state) {
  struct crew crew;
  form(&crew, 0);
  while (bench_next(state, 1)) {
    start(&crew, allocate_blocks);
    join(&crew);
    start(&crew, free_blocks);
    join(&crew);
  }
}

static void keep_workers(struct bench_state *state, int neighbour_distance) {
  struct crew crew;
  form(&crew, neighbour_distance);
  pthread_barrier_init(&crew.phase, NULL, WORKERS + 1);
  start(&crew, work_until_dismissed);
  while (bench_next(state, 1))
    for (int wait = 0; wait < 3; wait++)
      pthread_barrier_wait(&crew.phase);
  crew.dismissed = true;
  pthread_barrier_wait(&crew.phase);
  join(&crew);
  pthread_barrier_destroy(&crew.phase);
}

static void BM_LongLived(struct bench_state *state) {
  keep_workers(state, 0);
}

static void BM_CrossThread(struct bench_state *state) {
  keep_workers(state, 1);
}

#define REGISTER(name, is_tracked)                                                                 \
  bench_register(&(struct bench){(is_tracked) ? #name "_Tracking" : #name "_NoTracking", name,     \
                                 .starts_threads = true})

void register_threads(bool is_tracked) {
  REGISTER(BM_ShortLived, is_tracked);
  REGISTER(BM_LongLived, is_tracked);
  REGISTER(BM_CrossThread, is_tracked);
}
