// Threads free and resize each other's blocks, so that addresses are reused at once. Prints the
// blocks and bytes that each site then holds, and keeps allocating a little until stdin ends.
#include <poll.h>
#include <stdatomic.h>

#include "src/common/hash.h"
#include "tests/hosts/host.h"

enum { THREADS = 4, STEPS = 60000, SLOTS = 4096, BUSY_SLOTS = 8, SITES = 4 };

struct block {
  uint32_t site, size;
};

static _Atomic(struct block *) slots[SLOTS];
static volatile size_t too_large = PTRDIFF_MAX / 2;

static struct block *label(struct block *block, uint32_t site, size_t size) {
  CHECK(block != NULL);
  *block = (struct block){site, size};
  return block;
}

#define DEFINE_SITE(site, allocation)                                                              \
  NOINLINE static struct block *site_##site(__attribute__((unused)) void *old, size_t size) {      \
    return label(allocation, site, size);                                                          \
  }
DEFINE_SITE(0, malloc(size))
DEFINE_SITE(1, calloc(1, size))
DEFINE_SITE(2, aligned_alloc(16, size))
DEFINE_SITE(3, realloc(old, size))

static void *play(void *seed) {
  static struct block *(*const sites[])(void *, size_t) = {site_0, site_1, site_2, site_3};
  struct block *in_hand = NULL;
  for (uint64_t step = 0; step < STEPS; step++) {
    uint64_t random = hash_mix((uintptr_t)seed << 32 | step), site = random % SITES;
    if (step % 4096 == 0)
      CHECK(realloc(in_hand, too_large) == NULL); // NOLINT(clang-analyzer-unix.Malloc)
    if (sites[site] != site_3)
      free(in_hand);
    in_hand = sites[site](in_hand, 16 << (random >> 8) % 4);
    size_t slot = (random >> 32) % (step % 4 == 0 ? SLOTS : BUSY_SLOTS);
    in_hand = atomic_exchange(&slots[slot], in_hand);
  }
  free(in_hand);
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  for (uintptr_t i = 0; i < THREADS; i++)
    threads[i] = start_thread(play, (void *)i);
  for (int i = 0; i < THREADS; i++)
    join_thread(threads[i]);
  for (uint32_t site = 0; site < SITES; site++) {
    size_t blocks = 0, bytes = 0;
    for (int i = 0; i < SLOTS; i++)
      if (slots[i] != NULL && slots[i]->site == site)
        blocks++, bytes += slots[i]->size;
    printf("%zu %zu ", blocks, bytes);
  }
  puts("");
  fflush(stdout);
  while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 20) == 0)
    churn(1);
}
