#include "src/linux/attach/traced_thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "src/base/clock.h"

#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

void trace_on_own_thread(void *(*work)(void *), void *context) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, context) == 0)
    pthread_join(thread, NULL);
}

// These give EINTR after any stop, as signal(7) lists, and have then done nothing yet.
enum timeout_place thread_timeout_of(long call) {
  static const long on_sockets[] = {SYS_accept,   SYS_accept4, SYS_connect,  SYS_read,
                                    SYS_readv,    SYS_preadv2, SYS_recvfrom, SYS_recvmsg,
                                    SYS_recvmmsg, SYS_write,   SYS_writev,   SYS_pwritev2,
                                    SYS_sendto,   SYS_sendmsg, SYS_sendmmsg, SYS_sendfile};
  for (size_t i = 0; i < COUNT_OF(on_sockets); i++)
    if (on_sockets[i] == call)
      return TIMEOUT_OF_SOCKET;
  switch (call) {
  case SYS_epoll_wait:
  case SYS_epoll_pwait:
    return TIMEOUT_MILLISECONDS_4TH;
  case SYS_rt_sigtimedwait:
    return TIMEOUT_3RD;
  case SYS_epoll_pwait2:
  case SYS_semtimedop:
    return TIMEOUT_4TH;
  case SYS_io_getevents:
  case SYS_io_pgetevents:
    return TIMEOUT_5TH;
  case SYS_semop:
  case SYS_io_uring_enter:
  case SYS_splice:
    return TIMEOUT_OUT_OF_REACH;
  default:
    return TIMEOUT_KEPT;
  }
}

int thread_seize(struct traced_thread *thread, pid_t id) {
  *thread = (struct traced_thread){.id = id, .stop = THREAD_RUNNING};
  struct user_regs_struct call;
  if (sleep_read_call(id, &call) && thread_timeout_of((long)call.orig_rax) > TIMEOUT_OUT_OF_REACH)
    thread->sleep = sleep_measure(id);
  if (ptrace(PTRACE_SEIZE, id, NULL, (void *)PTRACE_O_TRACESYSGOOD) == 0)
    return 0;
  thread->stop = THREAD_GONE;
  return errno;
}

void thread_interrupt(const struct traced_thread *thread) {
  ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
}

static enum thread_stop classify(int status) {
  if (!WIFSTOPPED(status))
    return THREAD_GONE;
  if (status >> 16 == PTRACE_EVENT_STOP)
    return WSTOPSIG(status) == SIGTRAP ? THREAD_INTERRUPTED : THREAD_JOB_STOPPED;
  return WSTOPSIG(status) == (SIGTRAP | 0x80) ? THREAD_AT_SYSTEM_CALL : THREAD_AT_SIGNAL;
}

bool thread_await(struct traced_thread *thread, uint64_t deadline) {
  sigset_t news;
  sigemptyset(&news);
  sigaddset(&news, SIGCHLD);
  int status = 0;
  pid_t got;
  thread->stop = THREAD_RUNNING;
  while ((got = waitpid(thread->id, &status, __WALL | WNOHANG)) == 0) {
    if (clock_now() >= deadline)
      return false;
    sigtimedwait(&news, NULL, &(struct timespec){.tv_nsec = MILLISECOND});
  }
  thread->stop = got < 0 ? THREAD_GONE : classify(status);
  thread->signal = thread->stop == THREAD_AT_SIGNAL ? WSTOPSIG(status) : 0;
  if (thread->stop != THREAD_GONE &&
      ptrace(PTRACE_GETREGS, thread->id, NULL, &thread->registers) != 0)
    thread->stop = THREAD_GONE;
  return thread->stop != THREAD_GONE;
}

bool thread_await_interrupt(struct traced_thread *thread, uint64_t deadline) {
  if (!thread_await(thread, deadline))
    return false;
  // A call that gives RESTART_SYS has no timeout, and other threads stand still while we look.
  bool is_timed = (long)thread->registers.rax != -RESTART_SYS &&
                  sleep_lasted_until_stop(&thread->sleep, thread->id);
  thread->waits_since = is_timed ? thread->sleep.since : clock_now();
  struct user_regs_struct changed = thread->registers;
  if ((long)changed.rax == -EINTR && thread_timeout_of((long)changed.orig_rax) != TIMEOUT_KEPT &&
      thread->stop != THREAD_JOB_STOPPED) {
    changed.rax = -RESTART_NO_HANDLER; // so a signal's handler still ends the wait
    thread_set_registers(thread, &changed);
  }
  return true;
}

bool thread_was_asleep(const struct user_regs_struct *registers) {
  long code = -(long)registers->rax;
  return (long)registers->orig_rax >= 0 && (code == RESTART_SYS || code == RESTART_NO_INTR ||
                                            code == RESTART_NO_HANDLER || code == RESTART_BLOCK);
}

bool thread_set_registers(struct traced_thread *thread, const struct user_regs_struct *registers) {
  thread->registers = *registers;
  return ptrace(PTRACE_SETREGS, thread->id, NULL, registers) == 0;
}

void thread_release(struct traced_thread *thread) {
  if (thread->stop != THREAD_RUNNING && thread->stop != THREAD_GONE)
    ptrace(PTRACE_DETACH, thread->id, NULL, (void *)(long)thread->signal);
  thread->stop = THREAD_GONE;
}
