// Uses include/heapprof.h. It is also valid C++.
#include <stdlib.h>

#include "include/heapprof.h"

enum { BLOCKS = 1000, BLOCK_SIZE = 100 };
static void *volatile kept;

__attribute__((noinline)) static char *make_pool(void) {
  kept = malloc(BLOCKS * BLOCK_SIZE);
  return (char *)kept;
}

__attribute__((noinline)) static void from_pool(char *pool) {
  for (int i = 0; i < BLOCKS; i++)
    heapprof_pool_alloc(pool + i * BLOCK_SIZE, BLOCK_SIZE);
}

__attribute__((noinline)) static void before_pause(void) {
  kept = malloc(1000);
}

__attribute__((noinline)) static void while_paused(void) {
  kept = malloc(2000);
}

__attribute__((noinline)) static void after_resume(void) {
  kept = malloc(3000);
}

int main(void) {
  char *pool = make_pool();
  from_pool(pool);
  for (int i = 0; i < BLOCKS; i += 2) // the first has the address of the pool itself
    heapprof_pool_free(pool + i * BLOCK_SIZE);
  kept = pool;

  heapprof_resume(); // one too many must not cancel a later pause
  before_pause();
  heapprof_pause();
  heapprof_pause();
  free(kept);
  heapprof_resume();
  while_paused();
  heapprof_resume();
  after_resume();
  return dlerror() != NULL;
}
