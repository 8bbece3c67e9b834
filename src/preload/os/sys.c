#include "src/preload/os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>

#include "src/common/hash.h"
#include "src/preload/os/arch.h"
#include "src/preload/os/loaded_elf.h"

enum { SMALLEST_PAGE = 4096 };

static int (*vdso_clock)(clockid_t, struct timespec *);

long sys_call(long number, long a, long b, long c, long d, long e, long f) {
  return arch_syscall(number, a, b, c, d, e, f);
}

static void *map(size_t size, int flags, int fd) {
  unsigned long result = (unsigned long)SYS(mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  return result > -4096UL ? NULL : (void *)result;
}

void *sys_map(size_t size) {
  return map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void *sys_map_shared(int fd, size_t size) {
  return map(size, MAP_SHARED, fd);
}

void *sys_map_once(_Atomic(void *) *slot, size_t size) {
  void *memory = *slot, *fresh;
  if (memory != NULL || (fresh = sys_map(size)) == NULL)
    return memory;
  if (atomic_compare_exchange_strong(slot, &memory, fresh))
    return fresh;
  sys_unmap(fresh, size);
  return memory;
}

void sys_unmap(void *memory, size_t size) {
  if (memory != NULL)
    SYS(munmap, memory, size);
}

// The kernel compares the word with a value, and then wakes and moves no waiters at all.
static long compare_word(uintptr_t address, uint32_t value) {
  return SYS(futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, value);
}

bool sys_word_is(uintptr_t address, uint32_t value) {
  return compare_word(address, value) == 0;
}

static bool can_read_page(uintptr_t page) {
  long result = compare_word(page, 1);
  return result == 0 || result == -EAGAIN;
}

bool sys_can_read(uintptr_t address, size_t size) {
  uintptr_t mask = -(uintptr_t)SMALLEST_PAGE, first = address & mask,
            last = (address + size - 1) & mask;
  return first <= last && can_read_page(first) && (last == first || can_read_page(last));
}

void sys_find_clock(void) {
  const struct link_map *vdso = loaded_elf_containing((void *)getauxval(AT_SYSINFO_EHDR));
  if (vdso != NULL)
    vdso_clock = loaded_elf_function(vdso, ARCH_VDSO_CLOCK);
}

uint64_t sys_now(void) {
  struct timespec now = {0, 0};
  if (vdso_clock != NULL)
    vdso_clock(CLOCK_MONOTONIC, &now);
  else
    SYS(clock_gettime, CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

uint64_t sys_random(void) {
  uint64_t value = 0;
  if (SYS(getrandom, &value, sizeof value, GRND_NONBLOCK) == sizeof value)
    return value;
  return hash_mix(hash_add(sys_now(), (uintptr_t)&value));
}

bool sys_block_signals(uint64_t *previous) {
  uint64_t faults = 1U << SIGSEGV | 1U << SIGBUS | 1U << SIGILL | 1U << SIGTRAP | 1U << SIGSYS;
  uint64_t blocked = ~(faults >> 1); // signal 1 has bit 0
  return SYS(rt_sigprocmask, SIG_BLOCK, &blocked, previous, sizeof blocked) == 0;
}

void sys_restore_signals(uint64_t previous) {
  SYS(rt_sigprocmask, SIG_SETMASK, &previous, NULL, sizeof previous);
}

long sys_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t nanoseconds) {
  struct timespec limit = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
  return SYS(futex, word, FUTEX_WAIT, expected, &limit);
}

void sys_wake_one(_Atomic uint32_t *word) {
  SYS(futex, word, FUTEX_WAKE, 1);
}

// A process's folder of tasks has two links, and one more for each thread.
bool sys_has_other_threads(void) {
  struct stat status = {0};
  return SYS(newfstatat, AT_FDCWD, "/proc/self/task", &status) == 0 && status.st_nlink > 3;
}
