// Linked into a copy of the library, around its lock. At exit it writes lock.txt, which holds the
// nanoseconds for which the lock was held and the number of samples.
#include <fcntl.h>
#include <time.h>

#include "src/preload/os/lock.h"
#include "src/preload/os/sys.h"
#include "src/preload/tracker/recorder.h"

#define REAL(name) __typeof__(name) real_##name __asm__("__real_" #name)
#define WRAPPER(name) __typeof__(name) timed_##name __asm__("__wrap_" #name)

REAL(lock_acquire);
REAL(lock_release);
REAL(recorder_add);
WRAPPER(lock_acquire);
WRAPPER(lock_release);
WRAPPER(recorder_add);

// Guarded by the lock.
static uint64_t taken_at, cpu_when_taken, held, samples;

static uint64_t thread_cpu_time(void) {
  struct timespec time = {0, 0};
  SYS(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

bool timed_lock_acquire(struct lock *lock) {
  if (!real_lock_acquire(lock))
    return false;
  cpu_when_taken = thread_cpu_time();
  taken_at = sys_now();
  return true;
}

// Elapsed time is too long if another process got the core, and CPU time by the cost of reading it.
void timed_lock_release(struct lock *lock) {
  uint64_t elapsed = sys_now() - taken_at;
  held += min_u64(elapsed, thread_cpu_time() - cpu_when_taken);
  real_lock_release(lock);
}

void timed_recorder_add(struct recorder *recorder, uintptr_t address, uint64_t size,
                        uint32_t stack) {
  samples++;
  real_recorder_add(recorder, address, size, stack);
}

// Writes backwards from `end`, since the library has no stdio. Returns the start.
static char *put_line(char *end, uint64_t number) {
  *--end = '\n';
  do
    *--end = (char)('0' + number % 10);
  while ((number /= 10) != 0);
  return end;
}

__attribute__((destructor)) static void write_totals(void) {
  char text[64], *end = text + sizeof text, *start = put_line(put_line(end, samples), held);
  long fd = SYS(openat, AT_FDCWD, "lock.txt", O_WRONLY | O_CREAT | O_TRUNC, 0644);
  SYS(write, fd, start, end - start);
  SYS(close, fd);
}
