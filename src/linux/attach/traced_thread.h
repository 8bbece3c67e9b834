// Stops a thread of another process, and lets it go so that it notices nothing.
#ifndef LINUX_ATTACH_TRACED_THREAD_H
#define LINUX_ATTACH_TRACED_THREAD_H

#include <sys/types.h>
#include <sys/user.h>

#include "src/linux/attach/sleep.h"

// The kernel's codes for a system call that is to be made again. Programs never see them.
enum { RESTART_SYS = 512, RESTART_NO_INTR = 513, RESTART_NO_HANDLER = 514, RESTART_BLOCK = 516 };

// What a function may use below its stack pointer.
enum { RED_ZONE = 128 };

enum thread_stop {
  THREAD_RUNNING, // it has not stopped in time
  THREAD_GONE,
  THREAD_INTERRUPTED, // by us
  THREAD_AT_SYSTEM_CALL,
  THREAD_AT_SIGNAL,
  THREAD_JOB_STOPPED, // with its whole process, as by Ctrl-Z
};

struct traced_thread {
  pid_t id;
  enum thread_stop stop;
  int signal; // to be delivered when it goes on
  struct user_regs_struct registers;
  struct sleep sleep;   // in which it was seized
  uint64_t waits_since; // when its system call began, or else some time after that
};

// Where a call that a stop interrupts has its timeout, which a restart would begin again.
enum timeout_place {
  TIMEOUT_KEPT, // the kernel restarts the call by itself, with what is left
  TIMEOUT_OUT_OF_REACH,
  TIMEOUT_OF_SOCKET,
  TIMEOUT_MILLISECONDS_4TH,
  TIMEOUT_3RD, // that argument points to a timespec
  TIMEOUT_4TH,
  TIMEOUT_5TH,
};

enum timeout_place thread_timeout_of(long call);

// Runs `work` on a new thread, which must do all the tracing. A tracee that has not stopped cannot
// be detached; only the exit of its tracing thread releases it.
void trace_on_own_thread(void *(*work)(void *), void *context);

// Leaves the thread running. Returns 0 or an errno value.
int thread_seize(struct traced_thread *thread, pid_t id);

void thread_interrupt(const struct traced_thread *thread);

// Waits for a stop, and reads the registers. Returns whether it is stopped.
bool thread_await(struct traced_thread *thread, uint64_t deadline);

// The same, after thread_interrupt. Also arranges for a system call that the stop failed with EINTR
// to be restarted.
bool thread_await_interrupt(struct traced_thread *thread, uint64_t deadline);

// Whether it was asleep in a system call, which it will make again.
bool thread_was_asleep(const struct user_regs_struct *registers);

bool thread_set_registers(struct traced_thread *thread, const struct user_regs_struct *registers);

void thread_release(struct traced_thread *thread);

#endif
