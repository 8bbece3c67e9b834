// Builds a heap whose true contents test_accuracy.py knows, and ends without freeing it.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SITE __attribute__((noinline)) static void
static void *volatile kept;

SITE tiny(size_t scale) {
  for (size_t i = 0; i < 4096 * scale; i++)
    kept = malloc(16);
}

SITE near_interval(size_t scale) {
  for (size_t i = 0; i < scale; i++)
    kept = malloc(500000);
}

SITE huge(void) {
  for (int i = 0; i < 3; i++)
    kept = malloc(100 << 20);
}

SITE mixed(size_t scale) {
  for (size_t i = 0; i < 100 * scale; i++)
    kept = malloc(i % 100 == 0 ? 300000 : 8 + i % 100 * 8);
}

SITE periodic_small(void) {
  kept = malloc(64 << 10);
}

SITE periodic_rest(void) {
  kept = malloc((512 - 64) << 10);
}

__attribute__((noinline)) static void *short_thread(void *argument) {
  kept = malloc(20000);
  return argument;
}

static void known_sites(size_t scale) {
  tiny(scale);
  near_interval(scale);
  huge();
  mixed(scale);
  for (size_t i = 0; i < scale; i++) {
    periodic_small();
    periodic_rest();
  }
  for (int i = 0; i < 3000; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, short_thread, NULL) != 0 || pthread_join(thread, NULL) != 0)
      abort();
  }
}

enum { DOOMED = 12000000, DOOMED_PER_SURVIVOR = 16 };

SITE doomed(void **slot, size_t size) {
  *slot = malloc(size);
}

SITE survivor(size_t size) {
  kept = malloc(size);
}

// About 1 GB of 8- and 160-byte blocks, freed out of order from between survivors of each size.
static void free_between_survivors(void) {
  void **blocks = mmap(NULL, DOOMED * sizeof *blocks, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t i = 0; i < DOOMED; i++) {
    doomed(&blocks[i], i % 2 ? 8 : 160);
    if (i % DOOMED_PER_SURVIVOR < 2)
      survivor(i % 2 ? 8 : 160);
  }
  for (uint64_t i = 0; i < DOOMED; i++)
    free(blocks[i * 7368787 % DOOMED]); // a prime step, so each block is visited once
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "survivors") == 0)
    free_between_survivors();
  else if (argc == 2)
    known_sites(strtoul(argv[1], NULL, 10));
  return argc != 2;
}
