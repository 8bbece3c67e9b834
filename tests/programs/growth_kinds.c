// One way for RSS to rise, or not to, in each mode. It takes a step every 10 ms.
// usage: growth_kinds MODE SECONDS
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline)) static void

// At each step, so 25 MiB a second.
enum { PIECE = 256 << 10, CACHE_SLOTS = 512 };
enum { ACCESS = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

static int steps;

static void *fill(void *memory, size_t size) {
  if (memory == NULL)
    abort();
  memset(memory, 1, size);
  __asm__ volatile("" : : "r"(memory) : "memory");
  return memory;
}

STEP forget_mapping(__attribute__((unused)) int step) {
  char *both = fill(mmap(NULL, 2 * PIECE, ACCESS, PRIVATE, -1, 0), 2 * PIECE);
  munmap(both, PIECE);
  fill(both + PIECE, 1);
}

// malloc takes the place of the first mapping, which went without a call of munmap.
STEP map_after_unseen_unmap(int step) {
  size_t size = step == 0 ? 64 * PIECE : PIECE;
  void *memory = fill(mmap(NULL, size, ACCESS, PRIVATE, -1, 0), size);
  if (step == 0 && syscall(SYS_munmap, memory, size) == 0)
    free(fill(malloc(size / 2), 1));
}

STEP reserve_only(__attribute__((unused)) int step) {
  fill(mmap(NULL, 4 * PIECE, PROT_NONE, PRIVATE, -1, 0), 0);
}

STEP map_unseen(__attribute__((unused)) int step) {
  fill((void *)syscall(SYS_mmap, NULL, PIECE, ACCESS, PRIVATE, -1, 0), PIECE);
}

STEP fill_reserve(int step) {
  static char *reserve;
  reserve = step == 0 ? malloc((size_t)steps * PIECE) : reserve;
  fill(reserve + (size_t)step * PIECE, PIECE);
}

static void *use_stack(void *blocks) {
  char frame[PIECE];
  fill(frame, sizeof frame);
  if (blocks != NULL)
    pause();
  return NULL;
}

STEP forget_to_join(__attribute__((unused)) int step) {
  pthread_t thread;
  pthread_create(&thread, NULL, use_stack, NULL);
}

STEP leave_blocked(__attribute__((unused)) int step) {
  pthread_t thread;
  pthread_create(&thread, NULL, use_stack, &steps);
  pthread_detach(thread);
}

STEP join_each(__attribute__((unused)) int step) {
  pthread_t thread;
  pthread_create(&thread, NULL, use_stack, NULL);
  pthread_join(thread, NULL);
}

STEP detach_by_default(__attribute__((unused)) int step) {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  pthread_attr_setdetachstate(&defaults, PTHREAD_CREATE_DETACHED);
  pthread_setattr_default_np(&defaults);
  pthread_create(&(pthread_t){0}, NULL, use_stack, NULL);
}

// Full from the start. Each entry is replaced every five seconds.
STEP slow_cache(int step) {
  static void *entries[CACHE_SLOTS];
  for (int i = step; i < (step == 0 ? CACHE_SLOTS : step + 1); i++) {
    free(entries[i % CACHE_SLOTS]);
    entries[i % CACHE_SLOTS] = fill(malloc(PIECE / 2 - 64), PIECE / 2 - 64);
  }
}

STEP slow_mapping_cache(int step) {
  static void *entries[CACHE_SLOTS];
  for (int i = step; i < (step == 0 ? CACHE_SLOTS : step + 1); i++) {
    if (step > 0)
      munmap(entries[i % CACHE_SLOTS], PIECE / 2);
    entries[i % CACHE_SLOTS] = fill(mmap(NULL, PIECE / 2, ACCESS, PRIVATE, -1, 0), PIECE / 2);
  }
}

STEP forget_shared(__attribute__((unused)) int step) {
  fill(mmap(NULL, PIECE, ACCESS, MAP_SHARED | MAP_ANONYMOUS, -1, 0), PIECE);
}

// Fills a table for two fifths of the time, and serves requests all the time.
STEP serve_on(int step) {
  if (step < steps * 2 / 5)
    fill(malloc(PIECE / 4), PIECE / 4);
  for (int i = 0; i < 100; i++)
    free(fill(malloc(PIECE / 4), 1));
}

// Halfway through, 64 MiB of small blocks come, and all but every 32nd go again.
STEP thin_out(int step) {
  enum { SIZE = 104, COUNT = 600 << 10 };
  static void *blocks[COUNT];
  for (int i = 0; step == steps / 2 && i < COUNT; i++)
    blocks[i] = fill(malloc(SIZE), SIZE);
  int part = step - steps / 2 - 1;
  for (int i = part; part >= 0 && part < 31 && i < COUNT; i += 32)
    free(blocks[i]);
}

static void *take_steps(void *function) {
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (int step = 0; step < steps; step++) {
    ((void (*)(int))function)(step);
    if (step == 0 && (puts("ready") < 0 || fflush(stdout) != 0))
      exit(1);
    due.tv_sec += (due.tv_nsec + 10000000) / 1000000000;
    due.tv_nsec = (due.tv_nsec + 10000000) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
  exit(0);
}

int main(int argc, char **argv) {
#define MODE(name)                                                                                 \
  { #name, name }
  static const struct {
    const char *name;
    void *function;
  } modes[] = {MODE(forget_mapping),    MODE(reserve_only),
               MODE(map_unseen),        MODE(fill_reserve),
               MODE(forget_to_join),    MODE(leave_blocked),
               MODE(detach_by_default), MODE(map_after_unseen_unmap),
               MODE(join_each),         MODE(slow_cache),
               MODE(thin_out),          MODE(slow_mapping_cache),
               MODE(forget_shared),     MODE(serve_on)};
  steps = argc > 2 ? 100 * (int)strtol(argv[2], NULL, 10) : 0;
  for (size_t i = 0; steps > 0 && i < sizeof modes / sizeof *modes; i++) {
    pthread_t thread;
    // The main thread leaves, after which /proc/PID shows no memory.
    if (strcmp(argv[1], modes[i].name) == 0 &&
        pthread_create(&thread, NULL, take_steps, modes[i].function) == 0)
      pthread_exit(NULL);
  }
  return 2;
}
