// A stop makes a blocking write return with the part that it has sent. Many programs take that for
// an error, or do not look.
#ifndef LINUX_ATTACH_TRANSFER_H
#define LINUX_ATTACH_TRANSFER_H

#include "src/linux/attach/target.h"
#include "src/linux/attach/traced_thread.h"

// Whether the thread is returning from a write, send or receive that our stop may have cut short.
bool transfer_may_be_cut(const struct traced_thread *thread);

// Detaches from the thread. If the target has the library, the thread first completes such a call
// there.
void transfer_release(const struct target *target, struct traced_thread *thread);

#endif
