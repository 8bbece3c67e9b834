// Runs a benchmark under a stack of known depth.
#ifndef BENCH_DEPTH_H
#define BENCH_DEPTH_H

#include "bench/shim.h"

// `body` runs as frame number `frames`, counting from the thread's start. depth.c is built twice,
// and the frames that it adds have frame pointers or lack them.
void at_depth_with_fp(int frames, void (*body)(struct bench_state *), struct bench_state *state);
void at_depth_without_fp(int frames, void (*body)(struct bench_state *), struct bench_state *state);

#endif
