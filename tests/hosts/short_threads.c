// Runs many short threads, whose destructors of thread-specific data free and allocate.
// expect-live: keep_at_thread_exit 134217728
// expect-live: hold_for_thread 0

#include "tests/hosts/host.h"

enum { THREADS = 1024, AT_ONCE = 32, SHARE = BLOCKS * BLOCK_SIZE / THREADS };

static pthread_key_t key;
void *kept[THREADS];

static void keep_at_thread_exit(void *place) {
  free(*(void **)place);
  *(void **)place = malloc(SHARE);
  CHECK(*(void **)place != NULL);
}

static void *hold_for_thread(void *place) {
  *(void **)place = malloc(SHARE);
  CHECK(pthread_setspecific(key, place) == 0);
  return NULL;
}

int main(void) {
  CHECK(pthread_key_create(&key, keep_at_thread_exit) == 0);
  for (int first = 0; first < THREADS; first += AT_ONCE) {
    pthread_t threads[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++)
      threads[i] = start_thread(hold_for_thread, &kept[first + i]);
    for (int i = 0; i < AT_ONCE; i++)
      join_thread(threads[i]);
  }
  puts("ok");
}
