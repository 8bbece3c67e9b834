// Whether a seccomp filter might kill the target for a system call that attaching needs.
#ifndef LINUX_ATTACH_SECCOMP_CHECK_H
#define LINUX_ATTACH_SECCOMP_CHECK_H

#include "src/linux/attach/target.h"

// Stops each thread that has a filter for a moment, to read it. Returns false if one might kill.
bool seccomp_check(struct target *target);

#endif
