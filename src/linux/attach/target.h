// The process that is being attached to, as /proc shows it. Nothing here stops it.
#ifndef LINUX_ATTACH_TARGET_H
#define LINUX_ATTACH_TARGET_H

#include <sys/types.h>

#include "src/base/memory.h"

#define START_IT_PROFILED "Start it with `heapprof run` instead."

struct target {
  pid_t pid;
  int folder;    // in /proc, of a living thread: the first may have ended
  int memory;    // of this image only: after an exec it reads nothing
  char *problem; // the cause of the first failure, and on a second line the next step
};

typedef ARRAY(pid_t) thread_list;

// Returns false if the process is gone, inaccessible, stopped or traced.
bool target_open(struct target *target, pid_t pid);

// The same, for a process that may be stopped.
bool target_open_even_if_stopped(struct target *target, pid_t pid);

void target_close(struct target *target);

// Notes the problem, unless there is one already. Returns false.
PRINTF_LIKE(2) bool target_fail(struct target *target, const char *format, ...);

// The same for the errno value with which the kernel refused access.
bool target_fail_access(struct target *target, int error);

bool target_read(const struct target *target, uint64_t address, void *data, size_t size);

// Also writes code, and other memory that the process itself may not write.
bool target_write(const struct target *target, uint64_t address, const void *data, size_t size);

// Those that have not ended. The caller frees the items.
thread_list target_threads(const struct target *target);

// What follows "NAME:" in a thread's status, to the end of the line, or "". The caller frees it.
char *thread_status(pid_t thread, const char *name);

// The last number there, or -1.
long thread_status_number(pid_t thread, const char *name);

// The letter that ps shows, or 'X' if it is gone.
char thread_state(pid_t thread);

// Whether one that it does not block is pending, for it or for its process.
bool thread_has_signal_waiting(pid_t thread);

// With a shadow stack (CET), returning to an address that we pushed would fault.
bool thread_has_shadow_stack(pid_t thread);

#endif
