// When `heapprof attach` stops a thread, a blocking write that had sent a part returns with that
// part. The tracer sends such a thread here, to move the rest and return the whole.
//
// This stands in for a system call, so it keeps every register that the kernel keeps.
#ifdef __x86_64__

#include <sys/socket.h>

#include "src/common/attach_request.h"
#include "src/preload/os/arch.h"
#include "src/preload/os/sys.h"

struct transfer {
  long fd, data, size, flags, unused[2], number;
};

static bool is_stream(long fd) {
  int type = 0;
  socklen_t size = sizeof type;
  return arch_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, (long)&type, (long)&size, 0) == 0 &&
         type == SOCK_STREAM;
}

// Goes on from `done` bytes into `parts`. An error is left for the program's next call to find.
static long move_rest(long number, long fd, const struct iovec *parts, size_t count, long flags,
                      long done) {
  long start = 0;
  for (const struct iovec *part = parts; part < parts + count; start += (long)part++->iov_len) {
    for (long left; (left = start + (long)part->iov_len - done) > 0;) {
      long moved = arch_syscall(number, fd, (long)part->iov_base + done - start, left, flags, 0, 0);
      if (moved <= 0)
        return done;
      done += moved;
    }
  }
  return done;
}

__attribute__((used)) static long finish(const struct transfer *call, long done) {
  if (call->number == SYS_writev)
    return move_rest(SYS_write, call->fd, (void *)call->data, (size_t)call->size, 0, done);
  if (call->number != SYS_write && !is_stream(call->fd))
    return done;
  if (call->number == SYS_sendmsg) { // whose third argument is the flags
    const struct msghdr *message = (void *)call->data;
    return move_rest(SYS_sendto, call->fd, message->msg_iov, message->msg_iovlen, call->size, done);
  }
  struct iovec whole = {(void *)call->data, (size_t)call->size};
  return move_rest(call->number, call->fd, &whole, 1, call->flags, done);
}

// On entry the stack holds the call's number, the address after it, and the red zone.
#define SAVE(name) "push %" #name "; .cfi_adjust_cfa_offset 8\n"
#define RESTORE(name) "pop %" #name "; .cfi_adjust_cfa_offset -8\n"
// clang-format off
__asm__(".pushsection .text\n"
        ".globl " FINISH_TRANSFER_FUNCTION "; .type " FINISH_TRANSFER_FUNCTION ", @function\n"
        FINISH_TRANSFER_FUNCTION ":\n"
        ".cfi_startproc; .cfi_def_cfa_offset 144; .cfi_offset %rip, -136\n"
        SAVE(r9) SAVE(r8) SAVE(r10) SAVE(rdx) SAVE(rsi) SAVE(rdi)
        "mov %rsp, %rdi; mov %rax, %rsi\n"
        SAVE(rbp) ".cfi_rel_offset %rbp, 0\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "and $-16, %rsp; call finish\n"
        "mov %rbp, %rsp; .cfi_def_cfa_register %rsp\n"
        RESTORE(rbp) ".cfi_restore %rbp\n"
        RESTORE(rdi) RESTORE(rsi) RESTORE(rdx) RESTORE(r10) RESTORE(r8) RESTORE(r9) RESTORE(rcx)
        "ret $128\n"
        ".cfi_endproc; .size " FINISH_TRANSFER_FUNCTION ", . - " FINISH_TRANSFER_FUNCTION "\n"
        ".popsection");
// clang-format on

#endif
