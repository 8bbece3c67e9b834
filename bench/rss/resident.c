// Keeps the given number of MiB resident in mappings, and replaces one MiB of it 100 times a second
// until its input ends, so that the collector has to keep reading all of it.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MIB = 1 << 20 };

static char *map(char *at, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | (at != NULL ? MAP_FIXED : 0);
  char *memory = mmap(at, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED)
    abort();
  return memory;
}

int main(int argc, char **argv) {
  size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
  if (count == 0)
    return 2;
  char *memory = map(NULL, count * MIB);
  puts("full");
  fflush(stdout);
  for (size_t turn = 0; poll(&(struct pollfd){.events = POLLIN}, 1, 10) == 0; turn++)
    map(memory + turn % count * MIB, MIB);
  return 0;
}
