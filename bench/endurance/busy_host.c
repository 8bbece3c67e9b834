// A server's heap in miniature: a bounded set of blocks of all sizes, replaced at random from 4,096
// different stacks. Does the given number of steps, or with 0 goes on at a gentle pace for ever.
// It starts on a line of input, and says when it is up.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/common/hash.h"

enum { SLOTS = 1 << 14, LEVELS = 12, STEPS_BETWEEN_NAPS = 500 };

static void *slots[SLOTS];

__attribute__((noinline)) static void replace(uint64_t random, int level) {
  if (level == 0) {
    void **slot = &slots[(random >> 16) % SLOTS];
    size_t size = 16 + (random >> 32) % ((size_t)64 << (random >> 56) % 9);
    free(*slot);
    *slot = memset(malloc(size), 1, size);
  } else if (random >> level & 1) {
    replace(random, level - 1);
    __asm__ volatile("nop"); // two different call sites, neither a tail call
  } else {
    replace(random, level - 1);
    __asm__ volatile("nop; nop");
  }
}

int main(int argc, char **argv) {
  uint64_t steps = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
  puts("up");
  fflush(stdout);
  getchar();
  for (uint64_t step = 1; step != steps; step++) {
    replace(hash_mix(step), LEVELS);
    if (steps == 0 && step % STEPS_BETWEEN_NAPS == 0)
      usleep(1000);
  }
  return 0;
}
