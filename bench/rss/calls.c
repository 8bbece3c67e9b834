// Run under heapprof, times the hooks on mappings and threads against libc's own functions. Short
// batches of the two alternate in this one process, so that a busy machine slows both alike.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "src/base/clock.h"

enum { ROUNDS = 1001, PAGE = 4096, KEPT_MAPPINGS = 1000 };

struct functions {
  __typeof__(mmap) *map;
  __typeof__(munmap) *unmap;
  __typeof__(pthread_create) *create;
  __typeof__(pthread_join) *join;
};

static void *map(const struct functions *with, size_t size) {
  void *memory = with->map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    abort();
  return memory;
}

static void map_and_unmap(const struct functions *with) {
  with->unmap(map(with, PAGE), PAGE);
}

static void *do_nothing(void *argument) {
  return argument;
}

static void create_and_join(const struct functions *with) {
  pthread_t thread;
  if (with->create(&thread, NULL, do_nothing, NULL) != 0 || with->join(thread, NULL) != 0)
    abort();
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
  qsort(values, ROUNDS, sizeof *values, compare);
  return values[ROUNDS / 2];
}

static void measure(const char *name, void (*call)(const struct functions *), int batch,
                    const struct functions *both) {
  static double times[2][ROUNDS], ratios[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    for (int turn = 0; turn < 2; turn++) {
      int side = (round + turn) % 2;
      uint64_t start = clock_now();
      for (int i = 0; i < batch; i++)
        call(&both[side]);
      times[side][round] = (double)(clock_now() - start) / batch;
    }
    ratios[round] = times[1][round] / times[0][round];
  }
  printf("| %s | %.0f ns | %.0f ns | %+.1f%% | 10%% |\n", name, median(times[0]), median(times[1]),
         100 * (median(ratios) - 1));
}

int main(void) {
  void *libc = dlopen("libc.so.6", RTLD_NOW);
  const struct functions both[] = {{dlsym(libc, "mmap"), dlsym(libc, "munmap"),
                                    dlsym(libc, "pthread_create"), dlsym(libc, "pthread_join")},
                                   {mmap, munmap, pthread_create, pthread_join}};
  if (both[0].map == both[1].map) {
    fputs("Run this under heapprof.\n", stderr);
    return 1;
  }
  for (int i = 0; i < KEPT_MAPPINGS; i++) // so that each munmap has a table to search
    map(&both[1], PAGE);
  puts("| Call | Plain | Hooked | Added | Target |\n|---|---|---|---|---|");
  measure("mmap and munmap of a page", map_and_unmap, 512, both);
  measure("pthread_create and pthread_join", create_and_join, 32, both);
  return 0;
}
