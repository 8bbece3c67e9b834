// Maps, splits, replaces, moves and unmaps memory: before main, with calls that fail, and in a
// signal handler that interrupts other such calls.
// expect-live: map_early 0
// expect-mapped: map_early 1048576
// expect-mapped: map_and_split 5242880
// expect-mapped: map_over 2097152
// expect-mapped: grow_by_remap 8388608
// expect-mapped: map_before_remap 0
// expect-mapped: map_shared 1048576
// expect-mapped: map_zero_device 1048576
// expect-mapped: survive_failures 1048576
// expect-mapped: reserve 0
// expect-mapped: map_briefly 0

#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "tests/hosts/host.h"

#define MIB ((size_t)1 << 20)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

__attribute__((always_inline)) static inline char *map(char *at, size_t size, int flags, int fd) {
  errno = EDOM;
  char *memory = mmap(at, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  CHECK(memory != MAP_FAILED && errno == EDOM);
  return memset(memory, 1, size);
}

NOINLINE static void map_early(void) {
  map(NULL, MIB, PRIVATE, -1);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = map_early;

NOINLINE static char *map_and_split(void) {
  char *memory = map(NULL, 10 * MIB, PRIVATE, -1);
  CHECK(munmap(memory, MIB) == 0 && munmap(memory + 3 * MIB, MIB - 1) == 0 &&
        munmap(memory + 9 * MIB, MIB) == 0 && errno == EDOM);
  return memory;
}

NOINLINE static void map_over(char *at) {
  map(at, 2 * MIB, PRIVATE | MAP_FIXED, -1);
}

NOINLINE static char *map_before_remap(void) {
  return map(NULL, MIB, PRIVATE, -1);
}

NOINLINE static void grow_by_remap(char *old) {
  char *memory = mremap(old, MIB, 8 * MIB, MREMAP_MAYMOVE);
  CHECK(memory != MAP_FAILED && memory[0] == 1);
  memset(memory, 2, 8 * MIB);
}

NOINLINE static void map_shared(void) {
  map(NULL, MIB, MAP_SHARED | MAP_ANONYMOUS, -1);
}

NOINLINE static void map_zero_device(void) {
  map(NULL, MIB, MAP_PRIVATE, open("/dev/zero", O_RDONLY));
}

NOINLINE static void survive_failures(void) {
  char *memory = map(NULL, MIB, PRIVATE, -1);
  CHECK(munmap(memory + 1, MIB) == -1 && errno == EINVAL);
  CHECK(mremap(memory, MIB, (size_t)1 << 60, 0) == MAP_FAILED);
  CHECK(mmap(memory, MIB, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED &&
        errno == EBADF);
  CHECK(memory[0] == 1);
}

NOINLINE static void reserve(void) {
  CHECK(mmap(NULL, 1024 * MIB, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0) != MAP_FAILED);
}

NOINLINE static void map_briefly(void) {
  int saved = errno;
  void *memory = mmap(NULL, MIB, PROT_READ, PRIVATE, -1, 0);
  CHECK(memory != MAP_FAILED && munmap(memory, MIB) == 0 && errno == saved);
}

static volatile sig_atomic_t ticks;

static void on_tick(int signo) {
  (void)signo;
  map_briefly();
  ticks++;
}

int main(void) {
  map_over(map_and_split() + 5 * MIB);
  grow_by_remap(map_before_remap());
  map_shared();
  map_zero_device();
  survive_failures();
  reserve();

  CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL) == 0);
  struct itimerval fast = {{0, 200}, {0, 200}}, off = {{0, 0}, {0, 0}};
  CHECK(setitimer(ITIMER_REAL, &fast, NULL) == 0);
  while (ticks < 500)
    map_briefly();
  CHECK(setitimer(ITIMER_REAL, &off, NULL) == 0);
  finish_when_told();
  return 0;
}
