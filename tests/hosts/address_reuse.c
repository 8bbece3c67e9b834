// Threads sharing one arena free and reallocate each other's blocks, so an
// address released by one thread is handed to another almost at once.
// expect-live: keep_recycled 536870912
// expect-live: pass_along 0

#include <malloc.h>
#include <stdatomic.h>

#include "tests/hosts/host.h"

enum { THREADS = 4, KEPT_PER_THREAD = 2048, PASSES = 25, SLOTS = 8 };
enum { PASSED_SIZE = 64 << 10 };

static _Atomic(void *) slots[SLOTS];
void *kept[THREADS][KEPT_PER_THREAD];

NOINLINE void pass_along(int slot, int resize) {
  void *block = malloc(PASSED_SIZE);
  CHECK(block != NULL);
  block = atomic_exchange(&slots[slot], block);
  if (resize) {
    block = realloc(block, 2 * PASSED_SIZE);
    CHECK(block != NULL);
  }
  free(block);
  __asm__ volatile("" ::: "memory"); // Not a tail call.
}

NOINLINE void keep_recycled(void **place) {
  *place = malloc(PASSED_SIZE);
  CHECK(*place != NULL);
}

static void *worker(void *arg) {
  void **places = arg;
  for (int i = 0; i < KEPT_PER_THREAD; i++) {
    // realloc copies, so only the early rounds use it, to keep most pages
    // clean.
    int early = i < KEPT_PER_THREAD / 8;
    for (int pass = 0; pass < PASSES; pass++)
      pass_along((i + pass) % SLOTS, early && pass % 2);
    keep_recycled(&places[i]);
  }
  return NULL;
}

int main(void) {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    CHECK(pthread_create(&threads[i], NULL, worker, kept[i]) == 0);
  for (int i = 0; i < THREADS; i++)
    CHECK(pthread_join(threads[i], NULL) == 0);
  for (int i = 0; i < SLOTS; i++)
    free(slots[i]);
  puts("ok");
  return 0;
}
