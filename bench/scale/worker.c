// One of many server processes: keeps about 8 MiB, and replaces 6 MiB of it each second from 256
// stacks. Ends with its stdin.
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/common/hash.h"

enum { BLOCKS = 256, LARGEST_BLOCK = 64 << 10, BRANCHINGS = 8 };
enum { BLOCKS_PER_REQUEST = 40, MILLISECONDS_BETWEEN_REQUESTS = 200 };

static void *volatile blocks[BLOCKS];
static volatile int side;

// Each bit of `path` picks one of two call sites. The stores keep both from being tail calls.
__attribute__((noinline)) static void renew(size_t block, uint64_t path, int depth) {
  if (depth == 0) {
    free(blocks[block]);
    blocks[block] = malloc(1 + path % LARGEST_BLOCK);
  } else if (path & 1) {
    renew(block, path >> 1, depth - 1);
    side = 1;
  } else {
    renew(block, path >> 1, depth - 1);
    side = 2;
  }
}

int main(void) {
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  for (uint64_t step = 0, seed = hash_mix((uint64_t)getpid());; step++) {
    renew(step % BLOCKS, hash_mix(seed + step), BRANCHINGS);
    if (step >= BLOCKS && step % BLOCKS_PER_REQUEST == 0 &&
        poll(&input, 1, MILLISECONDS_BETWEEN_REQUESTS) != 0)
      return 0;
  }
}
