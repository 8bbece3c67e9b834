#include "src/linux/attach/transfer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "src/base/files.h"
#include "src/base/memory.h"

enum { PAGE = 4096, MEMORY_DEVICES = 1 };

static struct stat status_of(pid_t thread, uint64_t fd) {
  char path[64];
  struct stat status = {0};
  snprintf(path, sizeof path, "/proc/%d/fd/%d", thread, (int)fd);
  stat(path, &status);
  return status;
}

static bool is_pipe(pid_t thread, uint64_t fd) {
  return S_ISFIFO(status_of(thread, fd).st_mode);
}

// /dev/zero and /dev/urandom look for a signal after each page. Other reads may be short anyway.
static bool is_endless(pid_t thread, uint64_t fd) {
  struct stat status = status_of(thread, fd);
  unsigned kind = minor(status.st_rdev);
  return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES &&
         (kind == 5 || kind == 8 || kind == 9);
}

static bool blocks(pid_t thread, uint64_t fd, uint64_t flags) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", thread, (int)fd);
  char *text = flags & MSG_DONTWAIT ? NULL : file_text(AT_FDCWD, path, 1 << 16);
  const char *mode = text == NULL ? NULL : strstr(text, "flags:");
  bool does = mode != NULL && !(strtol(mode + strlen("flags:"), NULL, 8) & O_NONBLOCK);
  free(text);
  return does;
}

static bool waits_for_all(uint64_t flags) {
  return (flags & (MSG_WAITALL | MSG_OOB | MSG_ERRQUEUE)) == MSG_WAITALL;
}

// Whether the call would go on after `done`, were it not for a signal. Where the size is in the
// thread's memory, the library compares it. A call that fills a pipe ends when the pipe is full.
static bool would_go_on(pid_t thread, const struct user_regs_struct *call, uint64_t done) {
  uint64_t fd = call->rdi;
  switch (call->orig_rax) {
  case SYS_write:
    return done < call->rdx && blocks(thread, fd, 0);
  case SYS_writev:
    return blocks(thread, fd, 0);
  case SYS_pwritev2:
    return (long)call->r10 == -1 && call->r9 == 0 && blocks(thread, fd, 0);
  case SYS_sendto:
    return done < call->rdx && blocks(thread, fd, call->r10);
  case SYS_sendmsg:
    return blocks(thread, fd, call->rdx);
  case SYS_sendmmsg:
    return blocks(thread, fd, call->r10);
  case SYS_recvfrom:
    return done < call->rdx && waits_for_all(call->r10) && blocks(thread, fd, call->r10);
  case SYS_recvmsg:
    return waits_for_all(call->rdx) && blocks(thread, fd, call->rdx);
  case SYS_recvmmsg:
    return done < (unsigned)call->rdx && !(call->r10 & MSG_WAITFORONE) &&
           blocks(thread, fd, call->r10);
  case SYS_sendfile:
    return done < call->r10 && !is_pipe(thread, fd) && blocks(thread, fd, 0);
  case SYS_splice:
    return done < call->r8 && !is_pipe(thread, call->rdx) && blocks(thread, call->rdx, 0);
  case SYS_copy_file_range:
    return done < call->r8;
  case SYS_getrandom:
    return done < call->rsi;
  case SYS_read:
  case SYS_pread64:
    return done < call->rdx && done % PAGE == 0 && is_endless(thread, fd);
  case SYS_readv:
    return done % PAGE == 0 && is_endless(thread, fd);
  case SYS_io_getevents: // with a timeout it may return fewer anyway
  case SYS_io_pgetevents:
    return done < call->rsi && call->r8 == 0;
  default:
    return false;
  }
}

bool transfer_may_be_cut(const struct traced_thread *thread) {
  const struct user_regs_struct *registers = &thread->registers;
  return thread->stop == THREAD_INTERRUPTED && (long)registers->rax > 0 &&
         would_go_on(thread->id, registers, registers->rax);
}

bool transfer_is_under_way(pid_t thread) {
  struct user_regs_struct call;
  return sleep_read_call(thread, &call) && would_go_on(thread, &call, 1);
}
