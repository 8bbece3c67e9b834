// Benchmarks of the library's parts on their own.
#ifndef BENCH_PARTS_PARTS_H
#define BENCH_PARTS_PARTS_H

#include "bench/shim.h"

void register_bitsets(void);
void register_walkers(void);

#endif
