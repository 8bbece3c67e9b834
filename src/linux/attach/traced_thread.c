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

int thread_seize(struct traced_thread *thread, pid_t id) {
  *thread = (struct traced_thread){.id = id, .stop = THREAD_RUNNING};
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

// These give EINTR after any stop, as signal(7) lists, and have then done nothing yet.
static bool fails_after_a_stop(long call) {
  static const long calls[] = {
      SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,
      SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
      SYS_connect,    SYS_read,         SYS_readv,          SYS_recvfrom,        SYS_recvmsg,
      SYS_recvmmsg,   SYS_write,        SYS_writev,         SYS_sendto,          SYS_sendmsg,
      SYS_sendmmsg,   SYS_sendfile,     SYS_splice};
  for (size_t i = 0; i < COUNT_OF(calls); i++)
    if (calls[i] == call)
      return true;
  return false;
}

bool thread_await_interrupt(struct traced_thread *thread, uint64_t deadline) {
  if (!thread_await(thread, deadline))
    return false;
  struct user_regs_struct changed = thread->registers;
  if ((long)changed.rax == -EINTR && fails_after_a_stop((long)changed.orig_rax) &&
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
