// Exits with 64 MiB that one function allocated.
#include <stdlib.h>

static void *volatile kept;

__attribute__((noinline)) static void hoard(void) {
  for (int i = 0; i < 16384; i++)
    kept = malloc(4096);
}

int main(void) {
  hoard();
  return 0;
}
