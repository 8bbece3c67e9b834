// Programs whose RSS and live heap are far apart. usage: resident slack|untouched
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20, BLOCK = 1024, BLOCKS = 100 * MIB / BLOCK, THREADS = 4 };

static void *volatile blocks[BLOCKS];

static void *fill_stack(void *unused) {
  volatile char frame[2 * MIB];
  for (size_t i = 0; i < sizeof frame; i += BLOCK)
    frame[i] = 1;
  pause();
  return unused;
}

// 2 MiB of survivors pin 100 MiB; there are also 8 MiB of stacks and 16 MiB of shared memory.
static void leave_slack(void) {
  for (size_t i = 0; i < BLOCKS; i++)
    blocks[i] = memset(malloc(BLOCK), 1, BLOCK);
  for (size_t i = 0; i < BLOCKS; i++)
    if (i % 50 != 49)
      free(blocks[i]);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 3 * MIB);
  pthread_t thread;
  for (int i = 0; i < THREADS; i++)
    pthread_create(&thread, &attributes, fill_stack, NULL);
  memset(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1,
         16 * MIB);
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "slack") == 0)
    leave_slack();
  else
    blocks[0] = malloc(256 * MIB);
  sleep(3);
  return 0;
}
