#include "src/linux/attach/seccomp_check.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/linux/attach/release.h"
#include "src/linux/attach/transfer.h"

#define USE_SHM "Start it with `heapprof run --transport shm` instead."

enum { MOST_STEPS = 1 << 18 };

// The system calls made by the borrowed thread, by dlopen and malloc, and by the library.
// clang-format off
#define EACH_CALL(X) X(rt_sigreturn) X(read) X(pread64) X(brk) \
  X(clock_gettime) X(close) X(connect) X(fcntl) X(fstat) X(ftruncate) X(futex) X(getcwd) \
  X(getpid) X(getrandom) X(getsockopt) X(madvise) X(memfd_create) X(mmap) X(mprotect) X(munmap) \
  X(newfstatat) X(openat) X(ppoll) X(prctl) X(prlimit64) X(pwrite64) X(readlinkat) \
  X(rt_sigprocmask) X(sendmsg) X(sendto) X(socket) X(socketpair) X(write)
// clang-format on
#define NAMED_CALL(name) {SYS_##name, #name},

static const struct call {
  uint32_t number;
  const char *name;
} calls[] = {EACH_CALL(NAMED_CALL)};

struct filter {
  struct sock_filter steps[BPF_MAXINSNS];
  size_t count;
  uint32_t call;
  long steps_left;
};

static bool is_harmless(uint32_t verdict) {
  uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
  return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || action == SECCOMP_RET_ERRNO ||
         action == SECCOMP_RET_TRACE;
}

static bool holds(const struct sock_filter *jump, uint32_t value) {
  return BPF_OP(jump->code) == BPF_JEQ   ? value == jump->k
         : BPF_OP(jump->code) == BPF_JGT ? value > jump->k
         : BPF_OP(jump->code) == BPF_JGE ? value >= jump->k
                                         : (value & jump->k) != 0;
}

// Only the call's number and the architecture are known. A test of anything else may go either way.
// NOLINTNEXTLINE(misc-no-recursion): jumps only go forward
static bool may_kill(struct filter *filter, size_t at, bool is_known, uint32_t value) {
  for (; at < filter->count && filter->steps_left-- > 0; at++) {
    const struct sock_filter *step = &filter->steps[at];
    if (BPF_CLASS(step->code) == BPF_RET)
      return BPF_RVAL(step->code) != BPF_K || !is_harmless(step->k);
    if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
      is_known = step->k <= offsetof(struct seccomp_data, arch);
      value = step->k == offsetof(struct seccomp_data, nr) ? filter->call : AUDIT_ARCH_X86_64;
    } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
      value &= step->k;
    } else if (step->code == (BPF_JMP | BPF_JA)) {
      at += step->k;
    } else if (BPF_CLASS(step->code) != BPF_JMP) {
      is_known = false;
    } else if (is_known && BPF_SRC(step->code) == BPF_K) {
      at += holds(step, value) ? step->jt : step->jf;
    } else if (may_kill(filter, at + 1 + step->jt, is_known, value)) {
      return true;
    } else {
      at += step->jf;
    }
  }
  return true;
}

static bool check_filter(struct target *target, struct filter *filter) {
  for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
    filter->call = call->number;
    filter->steps_left = MOST_STEPS;
    if (may_kill(filter, 0, false, 0))
      return target_fail(target, "its seccomp filter might kill it for calling %s.\n" USE_SHM,
                         call->name);
  }
  return true;
}

static bool shares_pid_namespace(pid_t thread) {
  char path[48], theirs[64] = "", ours[64] = "";
  snprintf(path, sizeof path, "/proc/%d/ns/pid", thread);
  return readlink(path, theirs, sizeof theirs - 1) > 0 &&
         readlink("/proc/self/ns/pid", ours, sizeof ours - 1) > 0 && strcmp(theirs, ours) == 0;
}

// Filters are inherited and never removed. So a thread that has as many as the first process of
// its container has only the container's, as do we; and a child of ours can try those.
static bool has_our_harmless_filters(pid_t thread) {
  long count = thread_status_number(thread, "Seccomp_filters");
  if (count <= 0 || count != thread_status_number(1, "Seccomp_filters") ||
      count != thread_status_number(getpid(), "Seccomp_filters") || !shares_pid_namespace(thread))
    return false;
  pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++)
      if (call->number != SYS_rt_sigreturn)
        syscall(call->number, -1L, -1L, -1L, -1L, -1L, -1L);
    _exit(0);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool needs_reading(struct target *target, pid_t thread) {
  long mode = thread_status_number(thread, "Seccomp");
  if (mode == SECCOMP_MODE_STRICT)
    return target_fail(target, "it is in seccomp's strict mode.\n" USE_SHM);
  return mode == SECCOMP_MODE_FILTER && !has_our_harmless_filters(thread);
}

static void fail_to_read(struct target *target) {
  target_fail(target, "it has a seccomp filter that might kill it, and reading that needs "
                      "CAP_SYS_ADMIN.\nAttach as root, from outside any container.");
}

static void read_filters(struct target *target, const struct traced_thread *thread) {
  struct filter *filter = NEW(struct filter);
  long index = 0;
  for (long count;
       (count = ptrace(PTRACE_SECCOMP_GET_FILTER, thread->id, (void *)index, filter->steps)) > 0;
       index++) {
    filter->count = (size_t)count;
    check_filter(target, filter);
  }
  if (index == 0)
    fail_to_read(target);
  free(filter);
}

bool seccomp_check_stopped(struct target *target, const struct traced_thread *thread) {
  if (needs_reading(target, thread->id))
    read_filters(target, thread);
  return target->problem == NULL;
}

struct check {
  struct target *target;
  pid_t thread;
};

static void *stop_and_read(void *context) {
  struct check *check = context;
  struct traced_thread thread;
  int error = thread_seize(&thread, check->thread);
  if (error == 0)
    thread_interrupt(&thread);
  if (error == 0 && thread_await_interrupt(&thread, clock_now() + SECOND)) {
    read_filters(check->target, &thread);
    if (check->target->problem == NULL)
      release_one(check->target, &thread);
    else
      thread_release(&thread); // the filter might not let the library finish its call
  } else if (strchr("ZX", thread_state(check->thread)) == NULL) {
    if (error != 0)
      target_fail_access(check->target, error);
    fail_to_read(check->target);
  }
  return NULL;
}

bool seccomp_check(struct target *target, thread_list *spared) {
  thread_list threads = target_threads(target);
  ARRAY_EACH(thread, threads) {
    if (target->problem != NULL || !needs_reading(target, *thread))
      continue;
    if (spared != NULL && transfer_is_under_way(*thread))
      ARRAY_ADD(*spared, *thread);
    else
      trace_on_own_thread(stop_and_read, &(struct check){target, *thread});
  }
  free(threads.items);
  return target->problem == NULL;
}

bool seccomp_check_spared(struct target *target, const thread_list *spared) {
  ARRAY_EACH(thread, *spared)
    if (target->problem == NULL)
      trace_on_own_thread(stop_and_read, &(struct check){target, *thread});
  return target->problem == NULL;
}
