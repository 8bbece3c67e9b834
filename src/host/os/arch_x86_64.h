#ifndef HOST_OS_ARCH_X86_64_H
#define HOST_OS_ARCH_X86_64_H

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

static inline void arch_spin_pause(void) {
  __builtin_ia32_pause();
}

#endif
