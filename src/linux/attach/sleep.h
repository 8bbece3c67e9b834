// What can be known of a sleeping thread without waking it.
#ifndef LINUX_ATTACH_SLEEP_H
#define LINUX_ATTACH_SLEEP_H

#include <sys/types.h>
#include <sys/user.h>

#include "src/common/basics.h"

// Fills in the number and the arguments of the system call that it sleeps in, if it does.
bool sleep_read_call(pid_t thread, struct user_regs_struct *registers);

struct sleep {
  uint64_t since; // by clock_now, and never too early; 0 if unknown
  long switches;  // how often it had given up its processor
};

// May move the calling thread to another processor and back.
struct sleep sleep_measure(pid_t thread);

// Whether the thread, which has been stopped since, was still in that sleep.
bool sleep_lasted_until_stop(const struct sleep *sleep, pid_t thread);

#endif
