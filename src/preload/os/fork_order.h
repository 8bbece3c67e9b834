// No lock is held across fork: a fork handler that took one could deadlock with the host's own
// handlers, and raw clone runs none. A child therefore sees what another thread had stored up to
// some instant, and shared structures order their stores so that every such state is usable.
#ifndef PRELOAD_OS_FORK_ORDER_H
#define PRELOAD_OS_FORK_ORDER_H

#include <stdatomic.h>

// A child that sees a store after this also sees those before it. Only the compiler needs telling:
// fork write-protects memory, which stops the other thread at a precise instruction.
static inline void order_for_fork(void) {
  atomic_signal_fence(memory_order_seq_cst);
}

#endif
