// Threads end in every way that there is. Only those that nobody joins or detaches keep a stack,
// and of an ended thread's glibc keeps only the top 16 KiB.
// expect-live: keep_in_thread 134217728
// expect-mapped: start_forgotten 131072
// expect-mapped: start_blocked 8388608
// expect-mapped: start_joined 0
// expect-mapped: start_detached 0
// expect-mapped: start_standard 0

#include <execinfo.h>
#include <semaphore.h>
#include <string.h>
#include <threads.h>

#include "tests/hosts/host.h"

enum { EACH = 8, STACK_IN_USE = 1 << 20 };

DEFINE_KEEP(keep_in_thread)

static sem_t ready;

NOINLINE static void use_stack(void) {
  char bytes[STACK_IN_USE];
  __asm__ volatile("" : : "r"(memset(bytes, 1, sizeof bytes)) : "memory");
  sem_post(&ready);
}

static void *work(void *argument) {
  use_stack();
  return argument;
}

static void *leave_early(void *argument) {
  use_stack();
  pthread_exit(argument);
}

static void *block(void *argument) {
  use_stack();
  for (;;)
    pause();
  return argument;
}

static int standard_work(void *argument) {
  use_stack();
  return argument == NULL ? -7 : 0;
}

// Below a thread's routine there are only libc's two frames.
static void *count_frames(void *argument) {
  void *frames[8];
  keep_in_thread();
  *(int *)argument = backtrace(frames, 8);
  return NULL;
}

NOINLINE static void start_joined(void) {
  CHECK(join_thread(start_thread(work, &ready)) == &ready);
  CHECK(join_thread(start_thread(leave_early, &ready)) == &ready);
  pthread_t thread = start_thread(block, NULL);
  for (int i = 0; i < 3; i++)
    sem_wait(&ready);
  CHECK(pthread_tryjoin_np(thread, NULL) == EBUSY);
  CHECK(pthread_timedjoin_np(thread, NULL, &(struct timespec){0, 1}) == ETIMEDOUT);
  CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
}

NOINLINE static void start_detached(void) {
  pthread_t thread = start_thread(work, NULL);
  CHECK(pthread_detach(thread) == 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  CHECK(pthread_create(&thread, &attributes, work, NULL) == 0);
  thread = start_thread(work, NULL);
  for (int i = 0; i < 3; i++)
    sem_wait(&ready);
  CHECK(pthread_detach(thread) == 0);
  pthread_attr_setstacksize(&attributes, (size_t)1 << 60);
  CHECK(pthread_create(&thread, &attributes, work, NULL) != 0);
}

NOINLINE static void start_standard(void) {
  thrd_t thread;
  int result;
  CHECK(thrd_create(&thread, standard_work, NULL) == thrd_success);
  CHECK(thrd_join(thread, &result) == thrd_success && result == -7);
  sem_wait(&ready);
}

NOINLINE static void start_forgotten(void) {
  start_thread(work, NULL);
  sem_wait(&ready);
}

NOINLINE static void start_blocked(void) {
  start_thread(block, NULL);
  sem_wait(&ready);
}

int main(void) {
  int frames = 0;
  sem_init(&ready, 0, 0);
  join_thread(start_thread(count_frames, &frames));
  CHECK(frames == 3);
  for (int i = 0; i < EACH; i++) {
    start_joined();
    start_detached();
    start_standard();
    start_forgotten();
    start_blocked();
  }
  finish_when_told();
  return 0;
}
