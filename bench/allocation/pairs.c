// One iteration is one allocation and its release, 20 frames deep.
#include <string.h>

#include "bench/allocation/allocation.h"
#include "bench/depth.h"

enum { FRAMES = 20, BATCH = 1024, LIVE_BLOCKS = 16, GROWTH_STEP = 64 };

void *operator_new(size_t size) __asm__("_Znwm");
void operator_delete(void *block, size_t size) __asm__("_ZdlPvm");

// A few blocks are live at a time, so that the same address does not come back on every call.
#define DEFINE_PAIRS(name, obtain, release)                                                        \
  static void loop_##name(struct bench_state *state) {                                             \
    size_t size = (size_t)bench_argument(state);                                                   \
    void *blocks[LIVE_BLOCKS];                                                                     \
    while (bench_next(state, BATCH))                                                               \
      for (int round = 0; round < BATCH / LIVE_BLOCKS; round++) {                                  \
        for (int i = 0; i < LIVE_BLOCKS; i++)                                                      \
          blocks[i] = obtain;                                                                      \
        for (int i = 0; i < LIVE_BLOCKS; i++)                                                      \
          (release);                                                                               \
      }                                                                                            \
  }                                                                                                \
  static void name(struct bench_state *state) {                                                    \
    at_depth_without_fp(FRAMES, loop_##name, state);                                               \
  }

DEFINE_PAIRS(BM_Malloc, malloc(size), free(blocks[i]))
DEFINE_PAIRS(BM_Calloc, calloc(1, size), free(blocks[i]))
DEFINE_PAIRS(BM_Fill, memset(allocate(size), 1, size), free(blocks[i]))
DEFINE_PAIRS(BM_New, operator_new(size), operator_delete(blocks[i], size))

// One iteration is one realloc of a buffer that grows in small steps to the given size.
static void loop_BM_Realloc(struct bench_state *state) {
  int64_t steps = bench_argument(state) / GROWTH_STEP;
  while (bench_next(state, steps)) {
    void *buffer = NULL;
    for (int64_t step = 1; step <= steps; step++) {
      void *grown = realloc(buffer, (size_t)step * GROWTH_STEP);
      if (grown == NULL)
        bench_fail("out of memory");
      buffer = grown;
    }
    free(buffer);
  }
}

static void BM_Realloc(struct bench_state *state) {
  at_depth_without_fp(FRAMES, loop_BM_Realloc, state);
}

void register_pairs(void) {
  bench_register(&(struct bench){"BM_Malloc", BM_Malloc, {80, 512, 8192}, .threads = 2});
  bench_register(&(struct bench){"BM_Calloc", BM_Calloc, .arguments = {80}});
  bench_register(&(struct bench){"BM_Fill", BM_Fill, {1024}, .threads = 2});
  bench_register(&(struct bench){"BM_New", BM_New, .arguments = {80}});
  bench_register(&(struct bench){"BM_Realloc", BM_Realloc, .arguments = {4096}});
}
