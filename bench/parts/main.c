#include "bench/parts/parts.h"

void bench_register_all(void) {
  register_bitsets();
  register_walkers();
}
