// Whether a seccomp filter might kill the target for a system call that attaching needs.
#ifndef LINUX_ATTACH_SECCOMP_CHECK_H
#define LINUX_ATTACH_SECCOMP_CHECK_H

#include "src/linux/attach/target.h"
#include "src/linux/attach/traced_thread.h"

// Stops each thread that has a filter for a moment, to read it. Returns false if one might kill.
// Threads whose transfer a stop would cut short are only added to `spared`, unless that is NULL.
bool seccomp_check(struct target *target, thread_list *spared);

// For those, once the library is there to finish their calls.
bool seccomp_check_spared(struct target *target, const thread_list *spared);

bool seccomp_check_stopped(struct target *target, const struct traced_thread *thread);

#endif
