// One iteration is one warm walk of the whole stack. The argument is its depth.
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "bench/depth.h"
#include "bench/parts/parts.h"
#include "src/preload/unwind/unwind.h"

enum { CAPACITY = 128, BATCH = 16, HARNESS_FRAMES = 12 };

static enum unwind_mode mode;

// Frame pointers alone lead only as far as the harness, which has none.
static void check_depth(struct bench_state *state, size_t depth, bool may_stop_at_harness) {
  int64_t missing = bench_argument(state) - (int64_t)depth;
  if (missing < 0 || missing > (may_stop_at_harness ? HARNESS_FRAMES : 0))
    bench_fail("a walk gave the wrong number of frames");
  bench_count(state, "frames", (double)depth);
}

static void walk_by_heapprof(struct bench_state *state) {
  uint64_t frames[CAPACITY];
  enum wire_stack_end end;
  unwind_configure(mode, false);
  unwind_finish_setup();
  size_t depth = unwind_walk(frames, CAPACITY, &end, NULL);
  while (bench_next(state, BATCH))
    for (int i = 0; i < BATCH; i++)
      depth = unwind_walk(frames, CAPACITY, &end, NULL);
  check_depth(state, depth, mode == UNWIND_FRAME_POINTER);
}

static void walk_by_unw_backtrace(struct bench_state *state) {
  void *frames[CAPACITY];
  int depth = unw_backtrace(frames, CAPACITY);
  while (bench_next(state, BATCH))
    for (int i = 0; i < BATCH; i++)
      depth = unw_backtrace(frames, CAPACITY);
  check_depth(state, (size_t)depth, false);
}

#define EACH_WALK(X)                                                                               \
  X(hybrid, with_fp, walk_by_heapprof, UNWIND_HYBRID)                                              \
  X(hybrid, without_fp, walk_by_heapprof, UNWIND_HYBRID)                                           \
  X(fp, with_fp, walk_by_heapprof, UNWIND_FRAME_POINTER)                                           \
  X(libunwind, with_fp, walk_by_heapprof, UNWIND_LIBUNWIND)                                        \
  X(libunwind, without_fp, walk_by_heapprof, UNWIND_LIBUNWIND)                                     \
  X(unw_backtrace, with_fp, walk_by_unw_backtrace, UNWIND_HYBRID)                                  \
  X(unw_backtrace, without_fp, walk_by_unw_backtrace, UNWIND_HYBRID)

#define DEFINE_WALK(walker, code, body, walk_mode)                                                 \
  static void walker##_##code(struct bench_state *state) {                                         \
    mode = walk_mode;                                                                              \
    at_depth_##code((int)bench_argument(state), body, state);                                      \
  }
EACH_WALK(DEFINE_WALK)

#define REGISTER_WALK(walker, code, body, walk_mode)                                               \
  bench_register(                                                                                  \
      &(struct bench){"BM_Walk/" #walker "/" #code, walker##_##code, .arguments = {20, 100}});

void register_walkers(void) {
  EACH_WALK(REGISTER_WALK)
}
