// A stop makes a blocking transfer return with the part that it has done. Many programs take that
// for an error, or do not look.
#ifndef LINUX_ATTACH_TRANSFER_H
#define LINUX_ATTACH_TRANSFER_H

#include "src/linux/attach/traced_thread.h"

// Whether the thread is returning from a call that our stop may have cut short.
bool transfer_may_be_cut(const struct traced_thread *thread);

// Whether a stop might do that to the call in which this thread sleeps.
bool transfer_is_under_way(pid_t thread);

#endif
