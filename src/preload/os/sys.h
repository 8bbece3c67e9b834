// The library's whole boundary to the kernel. Everything here is safe inside malloc: errno is left
// alone, nothing is a cancellation point, and failures are negative errno values.
#ifndef PRELOAD_OS_SYS_H
#define PRELOAD_OS_SYS_H

#include <stdatomic.h>
#include <sys/syscall.h>

#include "src/common/basics.h"

// Dynamic TLS would call malloc.
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

// Lets position-independent code reach a variable of another file without going through the GOT.
#define INTERNAL __attribute__((visibility("hidden")))

// SYS(close, fd) makes the system call of that name, with up to six arguments.
#define SYS(name, ...) SYS_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                  \
  sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

long sys_call(long number, long a, long b, long c, long d, long e, long f);

// Zeroed private memory, or NULL.
void *sys_map(size_t size);
void *sys_map_shared(int fd, size_t size);
void sys_unmap(void *memory, size_t size);

// What `*slot` points to, which the first of any racing callers maps. NULL if that fails.
void *sys_map_once(_Atomic(void *) *slot, size_t size);

// Asks the kernel about at most a page's worth of bytes.
bool sys_can_read(uintptr_t address, size_t size);

// Whether the word at `address` is `value`. It asks the kernel, so an unmapped word gives false.
bool sys_word_is(uintptr_t address, uint32_t value);

// Takes the clock straight from the vDSO, since libc's may be interposed by code that allocates.
void sys_find_clock(void);

// CLOCK_MONOTONIC in nanoseconds.
uint64_t sys_now(void);

uint64_t sys_random(void);

// False also where /proc is not mounted.
bool sys_has_other_threads(void);

// Blocks all but the signals of faults and traps, which would be fatal if blocked.
bool sys_block_signals(uint64_t *previous);
void sys_restore_signals(uint64_t previous);

// Sleeps while `*word` is `expected`, for at most `nanoseconds`. Works across processes.
long sys_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t nanoseconds);
void sys_wake_one(_Atomic uint32_t *word);

#endif
