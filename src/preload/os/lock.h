// A mutex that gives up rather than hang the host. Safe inside malloc. All zeros is unlocked.
#ifndef PRELOAD_OS_LOCK_H
#define PRELOAD_OS_LOCK_H

#include <stdatomic.h>

#include "src/common/basics.h"

struct lock {
  _Atomic uint32_t word;
  _Atomic uint32_t turns; // how often it has been taken
  _Atomic bool stuck;
};

// Returns false if one holder has kept the lock for two seconds without progress, as when a signal
// handler blocks or calls longjmp. Later calls then fail at once, until the lock is released.
bool lock_acquire(struct lock *lock);

// Tells those waiting for any lock that its holder, though slow, is at work.
void lock_show_progress(void);

void lock_release(struct lock *lock);

#endif
