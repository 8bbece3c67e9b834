// Finds a thread that can safely call dlopen and malloc, and runs a callback while it is stopped.
#ifndef LINUX_ATTACH_BORROWING_H
#define LINUX_ATTACH_BORROWING_H

#include "src/linux/attach/borrowed_thread.h"

typedef bool borrowed_work(struct borrowed_thread *borrowed, const struct address_space *space,
                           void *context);

// Returns what `work` did, or false if no safe point came within `patience`. `*duration` is how
// long the thread was kept from its own work.
bool borrow_a_thread(struct target *target, uint64_t patience, borrowed_work *work, void *context,
                     uint64_t *duration);

#endif
