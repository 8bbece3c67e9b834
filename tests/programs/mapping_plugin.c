// Mappings and threads by way of definitions that the loader finds ahead of a preloaded library's.
// With -DPLUGIN it is a plugin, which the program loads with RTLD_DEEPBIND if given its path.
// Otherwise the program does the same itself. It starts at a line of input, and ends with the
// input.
#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>

#include "tests/hosts/host.h"

enum { MIB = 1 << 20, ACCESS = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

static void *volatile kept;

static void *fill_stack(void *stays) {
  char bytes[MIB];
  __asm__ volatile("" : : "r"(memset(bytes, 1, sizeof bytes)) : "memory");
  while (stays != NULL)
    pause();
  return NULL;
}

NOINLINE static void keep_thread(void) {
  CHECK(pthread_create(&(pthread_t){0}, NULL, fill_stack, "stay") == 0);
}

NOINLINE static void keep_mapping(void) {
  kept = memset(mmap(NULL, MIB, ACCESS, PRIVATE, -1, 0), 1, MIB);
}

NOINLINE static void keep_mapping64(void) {
  kept = memset(mmap64(NULL, MIB, ACCESS, PRIVATE, -1, 0), 1, MIB);
}

NOINLINE static void keep_remapped(void) {
  kept = memset(mremap(mmap(NULL, 1, ACCESS, PRIVATE, -1, 0), 1, MIB, MREMAP_MAYMOVE), 1, MIB);
}

void work(void *mapping, pthread_t thread) {
  keep_thread(); // before the join, which leaves a stack to be used again
  CHECK(pthread_join(thread, NULL) == 0 && munmap(mapping, MIB) == 0);
  // These pages would be charged to the old mapping, had its end gone unseen.
  memset((void *)syscall(SYS_mmap, mapping, MIB, ACCESS, PRIVATE | MAP_FIXED, -1, 0), 1, MIB);
  keep_mapping();
  keep_mapping64();
  keep_remapped();
}

#ifndef PLUGIN

NOINLINE static void *give_mapping(void) {
  return memset(mmap(NULL, MIB, ACCESS, PRIVATE, -1, 0), 1, MIB);
}

NOINLINE static pthread_t give_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fill_stack, NULL) == 0);
  return thread;
}

int main(int argc, char **argv) {
  kept = malloc(1); // so that a static allocator is linked in
  puts("ready");
  fflush(stdout);
  getchar();
  __typeof__(work) *worker =
      argc > 1 ? dlsym(dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), "work") : work;
  worker(give_mapping(), give_thread());
  while (getchar() != EOF)
    continue;
  return 0;
}

#endif
