// A stop makes a blocking write return with the part that it has sent. Many programs take that for
// an error, or do not look.
#ifndef LINUX_ATTACH_TRANSFER_H
#define LINUX_ATTACH_TRANSFER_H

#include "src/linux/attach/target.h"
#include "src/linux/attach/traced_thread.h"

// Whether our stop has found it on its way back from a call that may have been cut short.
bool transfer_may_be_cut(const struct traced_thread *thread);

// Lets the thread go. If the target has the library, that first finishes such a call.
void transfer_release(const struct target *target, struct traced_thread *thread);

#endif
