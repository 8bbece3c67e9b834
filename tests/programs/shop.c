// A server with one of each kind of memory: a table built at start-up, a cache that evicts, a leak,
// and a spike that lasts a millisecond. usage: shop SECONDS [LEAK_MIB_PER_SECOND]
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
  MIB = 1 << 20,
  BLOCK = 1024,
  TABLE_BLOCKS = 64 * MIB / BLOCK,
  CACHE_BLOCKS = 96 * MIB / BLOCK,
  SPIKE_BLOCKS = 32,
};

static void *volatile table[TABLE_BLOCKS], *volatile cache[CACHE_BLOCKS], *volatile last;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

APART static void *xmalloc(size_t size) {
  void *block = malloc(size);
  if (block == NULL)
    abort();
  return memset(block, 1, size < BLOCK ? size : BLOCK);
}

APART static void load_catalog(void) {
  for (size_t i = 0; i < TABLE_BLOCKS; i++)
    table[i] = xmalloc(BLOCK);
}

// Once it is full, it evicts at random.
APART static void cache_insert(uint64_t count) {
  size_t slot = count < CACHE_BLOCKS ? count : (size_t)random() % CACHE_BLOCKS;
  free(cache[slot]);
  cache[slot] = xmalloc(BLOCK);
}

APART static void open_session(void) {
  last = xmalloc(BLOCK);
}

APART static void export_orders(void) {
  void *volatile blocks[SPIKE_BLOCKS];
  for (size_t i = 0; i < SPIKE_BLOCKS; i++)
    blocks[i] = xmalloc(512 * MIB / SPIKE_BLOCKS);
  usleep(1000);
  for (size_t i = 0; i < SPIKE_BLOCKS; i++)
    free(blocks[i]);
}

// The same calls in the same order every time, paced by the clock.
APART static void serve(double seconds, double leak_rate) {
  enum { STEPS = 1000 };
  uint64_t cached = 0, leaked = 0;
  double start = now();
  for (int step = 1; step <= STEPS; step++) {
    double time = seconds * step / STEPS, wait = start + time - now();
    usleep(wait > 0 ? (useconds_t)(wait * 1e6) : 0);
    while (cached < UINT64_C(4) * CACHE_BLOCKS * step / STEPS)
      cache_insert(cached++);
    for (; (double)(leaked * BLOCK) < leak_rate * MIB * time; leaked++)
      open_session();
    if (step == STEPS * 3 / 5)
      export_orders();
  }
}

int main(int argc, char **argv) {
  if (argc < 2)
    return 2;
  load_catalog();
  serve(strtod(argv[1], NULL), argc > 2 ? strtod(argv[2], NULL) : 4);
  return 0;
}
