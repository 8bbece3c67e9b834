#include "src/preload/os/lock.h"

#include "src/preload/os/arch.h"
#include "src/preload/os/sys.h"

enum { UNLOCKED, LOCKED, CONTENDED };

// The time limit is counted in sleeps, not by the clock, so that a process which is stopped for
// long uses up only one.
enum { SPINS = 100, NAP_MILLISECONDS = 100, NAPS = 20 };

static _Atomic uint32_t steps;

void lock_show_progress(void) {
  atomic_fetch_add_explicit(&steps, 1, memory_order_relaxed);
}

static uint32_t progress_of(const struct lock *lock) {
  return atomic_load_explicit(&lock->turns, memory_order_relaxed) +
         atomic_load_explicit(&steps, memory_order_relaxed);
}

// Each acquire here pairs with the release in lock_release.
static bool try_acquire(struct lock *lock) {
  uint32_t expected = UNLOCKED;
  return atomic_compare_exchange_strong_explicit(&lock->word, &expected, LOCKED,
                                                 memory_order_acquire, memory_order_relaxed);
}

static bool begin_turn(struct lock *lock) {
  uint32_t turns = atomic_load_explicit(&lock->turns, memory_order_relaxed);
  atomic_store_explicit(&lock->turns, turns + 1, memory_order_relaxed);
  atomic_store_explicit(&lock->stuck, false, memory_order_relaxed);
  return true;
}

__attribute__((noinline)) static bool wait_for_turn(struct lock *lock) {
  for (int spin = 0; spin < SPINS; spin++) {
    arch_spin_pause();
    if (atomic_load_explicit(&lock->word, memory_order_relaxed) == UNLOCKED && try_acquire(lock))
      return begin_turn(lock);
  }
  uint32_t progress = progress_of(lock);
  uint64_t nap_start = sys_now();
  int naps = 0;
  while (atomic_exchange_explicit(&lock->word, CONTENDED, memory_order_acquire) != UNLOCKED) {
    if (atomic_load_explicit(&lock->stuck, memory_order_relaxed))
      return false;
    sys_wait(&lock->word, CONTENDED, NAP_MILLISECONDS * MILLISECOND);
    uint64_t now = sys_now();
    if (now - nap_start < NAP_MILLISECONDS * MILLISECOND)
      continue;
    uint32_t progress_now = progress_of(lock);
    naps = progress_now == progress ? naps + 1 : 0;
    progress = progress_now;
    nap_start = now;
    if (naps == NAPS)
      atomic_store_explicit(&lock->stuck, true, memory_order_relaxed);
  }
  return begin_turn(lock);
}

bool lock_acquire(struct lock *lock) {
  return LIKELY(try_acquire(lock)) ? begin_turn(lock) : wait_for_turn(lock);
}

void lock_release(struct lock *lock) {
  if (atomic_exchange_explicit(&lock->word, UNLOCKED, memory_order_release) == CONTENDED)
    sys_wake_one(&lock->word);
}
