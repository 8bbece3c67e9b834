#include "bench/depth.h"

#include <execinfo.h>

#include "src/common/basics.h"

#ifndef AT_DEPTH
#define AT_DEPTH at_depth_without_fp
#endif

__attribute__((noinline)) static void descend(int frames, void (*body)(struct bench_state *),
                                              struct bench_state *state) {
  if (frames > 1)
    descend(frames - 1, body, state);
  else
    body(state);
  bench_use(state);
}

void AT_DEPTH(int frames, void (*body)(struct bench_state *), struct bench_state *state) {
  void *above[64];
  int missing = frames - 1 - backtrace(above, COUNT_OF(above));
  if (missing < 1)
    bench_fail("the stack is already deeper than the benchmark asks for");
  descend(missing, body, state);
  bench_use(state);
}
