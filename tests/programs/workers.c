// A parent builds a 32 MiB table, and forks workers that share it. Each leaks 16 MiB/s, and may
// free all that before it exits. usage: workers together|in-turn|tidy COUNT SECONDS
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 16384, TABLE_BLOCKS = 2048, BLOCKS_PER_SECOND = 1024 };

static void *volatile newest;

__attribute__((noinline)) static void build_table(void) {
  for (int i = 0; i < TABLE_BLOCKS; i++)
    newest = malloc(BLOCK);
  newest = NULL;
}

__attribute__((noinline)) static void take_job(void) {
  void **job = malloc(BLOCK);
  *job = newest;
  newest = job;
}

static void work(int seconds, int tidies) {
  struct timespec start;
  clock_gettime(CLOCK_MONOTONIC, &start);
  prctl(PR_SET_NAME, "worker");
  for (long job = 0; job < seconds * BLOCKS_PER_SECOND; job++) {
    long due = start.tv_nsec + job * 1000000000 / BLOCKS_PER_SECOND;
    struct timespec time = {start.tv_sec + due / 1000000000, due % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    take_job();
  }
  for (void **job; tidies && (job = newest) != NULL; free(job))
    newest = *job;
  exit(0);
}

int main(int argc, char **argv) {
  if (argc < 4)
    return 2;
  build_table();
  for (int i = 0; i < atoi(argv[2]); i++) {
    if (fork() == 0)
      work(atoi(argv[3]), strcmp(argv[1], "tidy") == 0);
    if (strcmp(argv[1], "in-turn") == 0)
      wait(NULL);
  }
  while (wait(NULL) > 0) {
  }
  return 0;
}
