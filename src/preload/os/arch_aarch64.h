#ifndef PRELOAD_OS_ARCH_AARCH64_H
#define PRELOAD_OS_ARCH_AARCH64_H

#include <stdatomic.h>

#include "src/common/basics.h"

#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  register long x4 __asm__("x4") = e;
  register long x5 __asm__("x5") = f;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
}

// Subtracts `amount`, and tells whether that used the counter up.
static inline bool arch_count_down(uint64_t *counter, uint64_t amount) {
  uint64_t before = *counter;
  *counter = before - amount;
  return before <= amount;
}

static inline bool arch_byte_is_set(const _Atomic uint8_t *byte) {
  return atomic_load_explicit(byte, memory_order_relaxed) != 0;
}

static inline void arch_spin_pause(void) {
  __asm__ volatile("yield");
}

#endif
