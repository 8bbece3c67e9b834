// Works for two seconds without a leak, and then leaks for two more, through a library's pool.
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static void *volatile kept;

void *g_slice_alloc(size_t size);

APART static void take_note(void) {
  kept = g_slice_alloc(4096);
}

int main(void) {
  for (int step = 0; step < 2000; step++) {
    take_note();
    if (step < 1000)
      free(kept);
    usleep(2000);
  }
  return 0;
}

// What follows passes for an installed library.
#line 1 "/usr/include/glib-2.0/pool.h"
APART static void refill(size_t size) {
  kept = malloc(size);
}

APART void *g_slice_alloc(size_t size) {
  refill(size);
  return kept;
}
