#ifndef PRELOAD_OS_ARCH_X86_64_H
#define PRELOAD_OS_ARCH_X86_64_H

#include <stdatomic.h>

#include "src/common/basics.h"

#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

// Subtracts `amount`, and tells whether that used the counter up. Compilers do not fuse the two.
static inline bool arch_count_down(uint64_t *counter, uint64_t amount) {
  bool used_up;
  __asm__("subq %2, %0" : "+m"(*counter), "=@ccbe"(used_up) : "r"(amount));
  return used_up;
}

// A relaxed load that is also the comparison. A flag output would cost two instructions more where
// several of these meet.
static inline bool arch_byte_is_set(const _Atomic uint8_t *byte) {
  __asm__ goto("cmpb $0, %0; jne %l1" : : "m"(*(const uint8_t *)byte) : "cc" : is_set);
  return false;
is_set:
  return true;
}

static inline void arch_spin_pause(void) {
  __builtin_ia32_pause();
}

#endif
