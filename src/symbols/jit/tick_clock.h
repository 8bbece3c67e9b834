// Converts the processor's counter, with which a jitdump may be stamped, to CLOCK_MONOTONIC.
#ifndef SYMBOLS_JIT_TICK_CLOCK_H
#define SYMBOLS_JIT_TICK_CLOCK_H

#include <elf.h>

#include "src/common/basics.h"

#if defined(__x86_64__)
enum { TICK_MACHINE = EM_X86_64 };
static inline uint64_t ticks_now(void) {
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
enum { TICK_MACHINE = EM_AARCH64 };
static inline uint64_t ticks_now(void) {
  uint64_t ticks;
  __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
#endif

struct tick_reading {
  uint64_t ticks, time;
};

// Readings of both clocks at once. NTP varies the rate, so the nearest two are used.
// All zeros has no readings yet.
struct tick_clock {
  struct tick_reading first, previous, last;
};

// Takes a reading. The first call takes two, and sleeps 20 ms between them.
void tick_clock_update(struct tick_clock *clock);

// 0 if `ticks` cannot be a moment between the boot and now.
uint64_t tick_clock_convert(const struct tick_clock *clock, uint64_t ticks);

#endif
