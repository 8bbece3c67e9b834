// Large live heaps. The argument is the number of blocks.
#include <stdio.h>
#include <string.h>

#include "bench/allocation/allocation.h"
#include "bench/random.h"
#include "src/base/clock.h"

enum { BLOCK_SIZE = 1024, SMALL_BLOCK_SIZE = 32, REPLACEMENTS = 500000 };

struct blocks {
  void **items;
  size_t count;
  uint64_t random;
};

static struct blocks fill(const struct bench_state *state, size_t block_size) {
  struct blocks blocks = {.count = (size_t)bench_argument(state)};
  blocks.items = allocate(blocks.count * sizeof *blocks.items);
  for (size_t i = 0; i < blocks.count; i++)
    blocks.items[i] = allocate(block_size);
  return blocks;
}

static void shuffle(struct blocks *blocks) {
  for (size_t left = blocks->count; left > 1; left--) {
    void **chosen = &blocks->items[random_below(&blocks->random, left)], *block = *chosen;
    *chosen = blocks->items[left - 1];
    blocks->items[left - 1] = block;
  }
}

static void replace_some(struct blocks *blocks) {
  for (size_t i = 0; i < REPLACEMENTS; i++) {
    void **block = &blocks->items[random_below(&blocks->random, blocks->count)];
    free(*block);
    *block = allocate(BLOCK_SIZE);
  }
}

static void release(struct blocks *blocks) {
  for (size_t i = 0; i < blocks->count; i++)
    free(blocks->items[i]);
  free(blocks->items);
}

static double nanoseconds_each(void (*phase)(struct blocks *), struct blocks *blocks,
                               size_t count) {
  uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
  phase(blocks);
  return (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / (double)count;
}

// Filling takes longer than either phase, so one heap serves both, and they are reported as counts.
static void BM_BigHeap(struct bench_state *state) {
  while (bench_next(state, 1)) {
    struct blocks blocks = fill(state, BLOCK_SIZE);
    bench_count(state, "pair_ns", nanoseconds_each(replace_some, &blocks, REPLACEMENTS));
    shuffle(&blocks);
    bench_count(state, "free_ns", nanoseconds_each(release, &blocks, blocks.count));
  }
}

// At an interval of 1, the collector's worst case: each event misses its caches.
static void BM_ManyBlocks(struct bench_state *state) {
  while (bench_next(state, 1)) {
    struct blocks blocks = fill(state, SMALL_BLOCK_SIZE);
    shuffle(&blocks);
    release(&blocks);
  }
}

static double resident_kibibytes(void) {
  static const char field[] = "Rss:";
  FILE *file = fopen("/proc/self/smaps_rollup", "re");
  char line[256];
  while (file != NULL && fgets(line, sizeof line, file) != NULL)
    if (strncmp(line, field, strlen(field)) == 0) {
      fclose(file);
      return strtod(line + strlen(field), NULL);
    }
  bench_fail("cannot read /proc/self/smaps_rollup");
}

// Measured after enough turnover to touch all that a long-running process would.
static void BM_Footprint(struct bench_state *state) {
  while (bench_next(state, 1)) {
    struct blocks blocks = fill(state, BLOCK_SIZE);
    replace_some(&blocks);
    bench_count(state, "resident_kib", resident_kibibytes());
    release(&blocks);
  }
}

void register_heaps(void) {
  enum { GIB = (1 << 30) / BLOCK_SIZE };
  bench_register(&(struct bench){
      "BM_BigHeap", BM_BigHeap, {GIB / 25, 4 * GIB / 10, 4 * GIB}, .runs_once = true});
  bench_register(
      &(struct bench){"BM_ManyBlocks", BM_ManyBlocks, {20000, 2000000}, .runs_once = true});
  bench_register(&(struct bench){"BM_Footprint", BM_Footprint, {GIB / 64, GIB}, .runs_once = true});
}
