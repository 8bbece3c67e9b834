// When `heapprof attach` stops a thread, a blocking call that had done a part returns with that
// part, and one that waited under a socket's timeout fails. The tracer sends such a thread here, to
// do the rest and return what the call would have. src/linux/attach/transfer.c says which calls
// come.
//
// This stands in for a system call, so it keeps every register that the kernel keeps. For a seccomp
// filter's sake it makes no calls but the same one, getsockopt and ppoll.
#ifdef __x86_64__

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "src/common/attach_request.h"
#include "src/preload/os/arch.h"
#include "src/preload/os/sys.h"

enum { SYSCALL_SIZE = 2, KERNELS_RESTART = 512, LARGEST_TRANSFER = 0x7ffff000 };

// As the entry leaves it on the stack.
struct call {
  long fd, b, c, d, e, f;
  long number, return_address;
};

struct outcome {
  long count;
  bool was_cut; // by another stop. Any other short count ends the call, as it would have.
};

// The kernel leaves an address in rcx, and the tracer replaces that by 0.
static struct outcome make(const struct call *call) {
  register long r10 __asm__("r10") = call->d;
  register long r8 __asm__("r8") = call->e;
  register long r9 __asm__("r9") = call->f;
  long result = call->number, mark;
  __asm__ volatile("syscall"
                   : "+a"(result), "=&c"(mark)
                   : "D"(call->fd), "S"(call->b), "d"(call->c), "r"(r10), "r"(r8), "r"(r9)
                   : "r11", "memory");
  return (struct outcome){result > 0 ? result : 0, result > 0 && mark == 0};
}

#define MAKE(call_number, ...) make(&(struct call){__VA_ARGS__, .number = (call_number)})

static bool get_option(long fd, int name, void *value, socklen_t size) {
  return arch_syscall(SYS_getsockopt, fd, SOL_SOCKET, name, (long)value, (long)&size, 0) == 0;
}

static long int_option(long fd, int name) {
  int value = 0;
  return get_option(fd, name, &value, sizeof value) ? value : -1;
}

static bool receives(long number) {
  return number == SYS_read || number == SYS_readv || number == SYS_preadv2 ||
         number == SYS_recvfrom || number == SYS_recvmsg || number == SYS_recvmmsg ||
         number == SYS_accept || number == SYS_accept4;
}

// Waits until the socket is ready, for what is left of its timeout. Returns poll's events, 0 if the
// time is up, or -EINTR after a signal's handler. If it has no timeout, it counts as ready, unless
// the wait may be `endless`.
static long await_socket(const struct call *call, uint64_t waited, bool endless) {
  bool in = receives(call->number);
  struct pollfd socket = {.fd = (int)call->fd, .events = in ? POLLIN : POLLOUT};
  struct timeval limit = {0};
  bool is_timed = get_option(call->fd, in ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, sizeof limit) &&
                  (limit.tv_sec != 0 || limit.tv_usec != 0) && limit.tv_sec <= INT32_MAX;
  if (!is_timed && !endless)
    return socket.events;
  uint64_t whole = (uint64_t)limit.tv_sec * SECOND + (uint64_t)limit.tv_usec * 1000;
  uint64_t left = whole - min_u64(waited, whole);
  struct timespec time = {(time_t)(left / SECOND), (long)(left % SECOND)};
  long ready = arch_syscall(SYS_ppoll, (long)&socket, 1, is_timed ? (long)&time : 0, 0, 0, 0);
  return ready == 0 || ready == -EINTR ? ready : ready == 1 ? socket.revents : socket.events;
}

// On the network, a call that has done a part leaves an error for the next call. A new one would
// take it, so the wait is in ppoll. That could miss the shutdown of a local socket, and bytes below
// SO_RCVLOWAT. POLLERR on an open stream is only news in its error queue.
static bool may_go_on(const struct call *call, uint64_t waited) {
  if (call->number == SYS_getrandom)
    return true;
  long domain = int_option(call->fd, SO_DOMAIN);
  bool keeps_errors = (domain == AF_INET || domain == AF_INET6) &&
                      (!receives(call->number) || int_option(call->fd, SO_RCVLOWAT) == 1);
  long events = await_socket(call, waited, keeps_errors);
  long failure = call->number == SYS_recvmmsg ? POLLERR : POLLERR | POLLHUP;
  return events > 0 && !(keeps_errors && (events & failure) == failure);
}

// The room for ancillary data is unknown, since the kernel has replaced it by the size used. So
// bytes that come with some are left for the program's next call.
static struct outcome receive_plain_bytes(long fd, struct iovec *part, long flags) {
  struct msghdr message = {.msg_iov = part, .msg_iovlen = 1};
  flags &= ~MSG_WAITALL;
  long size = arch_syscall(SYS_recvmsg, fd, (long)&message, flags | MSG_PEEK, 0, 0, 0);
  if (size <= 0 || (message.msg_flags & MSG_CTRUNC))
    return (struct outcome){0};
  part->iov_len = (size_t)size;
  long count = MAKE(SYS_recvmsg, fd, (long)&message, flags).count;
  return (struct outcome){count, count > 0};
}

// A stream that had taken a part raises no SIGPIPE, and is connected already.
static long flags_for_rest(long flags) {
  return (flags | MSG_NOSIGNAL) & ~MSG_FASTOPEN;
}

static struct outcome move_part(const struct call *call, struct iovec part) {
  struct mmsghdr one = {.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}};
  long fd = call->fd, data = (long)part.iov_base, size = (long)part.iov_len, number = call->number;
  switch (number) {
  case SYS_sendto:
    return MAKE(number, fd, data, size, flags_for_rest(call->d));
  case SYS_recvfrom:
    return MAKE(number, fd, data, size, call->d);
  case SYS_sendmsg:
    return MAKE(number, fd, (long)&one.msg_hdr, flags_for_rest(call->c));
  case SYS_sendmmsg: {
    bool was_cut = MAKE(number, fd, (long)&one, 1, flags_for_rest(call->d)).was_cut;
    return (struct outcome){one.msg_len, was_cut};
  }
  case SYS_recvmsg:
    return ((struct msghdr *)call->b)->msg_control != NULL
               ? receive_plain_bytes(fd, &part, call->c)
               : MAKE(number, fd, (long)&one.msg_hdr, call->c);
  case SYS_getrandom:
    return MAKE(number, data, size, call->c);
  case SYS_readv:
  case SYS_writev:
  case SYS_pwritev2:
    return MAKE(number, fd, (long)&part, 1, call->d, call->e, call->f);
  default:
    return MAKE(number, fd, data, size);
  }
}

// Goes on from `done` bytes into `parts`.
static long move_parts(const struct call *call, const struct iovec *parts, size_t count,
                       long done) {
  long start = 0;
  for (const struct iovec *part = parts; part < parts + count; start += (long)part++->iov_len) {
    long end = (long)min_u64((uint64_t)start + part->iov_len, LARGEST_TRANSFER);
    for (struct outcome last = {.was_cut = true}; done < end; done += last.count) {
      if (!last.was_cut || !may_go_on(call, 0))
        return done;
      last = move_part(call, (struct iovec){(char *)part->iov_base + done - start, end - done});
    }
  }
  return done;
}

static long move_bytes(const struct call *call, long data, long size, long done) {
  return move_parts(call, &(struct iovec){(void *)data, (size_t)size}, 1, done);
}

static size_t size_of(const struct msghdr *message) {
  size_t size = 0;
  for (size_t i = 0; i < message->msg_iovlen; i++)
    size += message->msg_iov[i].iov_len;
  return size;
}

// The kernel advances the offsets, so only `*size`, which is an argument of `rest`, changes.
static long copy_rest(const struct call *rest, long *size, long done) {
  long whole = (long)min_u64((uint64_t)*size, LARGEST_TRANSFER);
  for (struct outcome last = {.was_cut = true}; last.was_cut && (*size = whole - done) > 0;
       done += last.count)
    last = make(rest);
  return done;
}

// On a stream, the last message that counts as sent may have gone only in part.
static long send_messages(const struct call *call, long done) {
  struct mmsghdr *messages = (void *)call->b;
  long count = (long)min_u64((unsigned)call->c, UIO_MAXIOV);
  for (struct outcome sent = {.was_cut = true}; sent.was_cut; done += sent.count) {
    struct mmsghdr *last = &messages[done - 1];
    last->msg_len =
        move_parts(call, last->msg_hdr.msg_iov, last->msg_hdr.msg_iovlen, last->msg_len);
    if (done == count || last->msg_len < size_of(&last->msg_hdr) || !may_go_on(call, 0))
      break;
    sent = MAKE(SYS_sendmmsg, call->fd, (long)&messages[done], count - done, call->d);
  }
  return done;
}

// Some kernels keep the interruption as the socket's error, where the next call would fail on it.
// The kernel has left the rest of the call's own timeout in place of the whole.
static bool may_receive_more(const struct call *call) {
  long error = int_option(call->fd, SO_ERROR);
  const struct timespec *left = (void *)call->e;
  return (error == 0 || error == KERNELS_RESTART || error == EINTR) &&
         (left == NULL || left->tv_sec != 0 || left->tv_nsec != 0);
}

static long receive_messages(const struct call *call, long done, uint64_t waited) {
  struct call rest = *call;
  for (; may_receive_more(call) && may_go_on(call, waited); waited = 0) {
    rest.b = (long)((struct mmsghdr *)call->b + done);
    rest.c = (unsigned)call->c - done;
    struct outcome received = make(&rest);
    if ((done += received.count) == (unsigned)call->c || !received.was_cut)
      break;
  }
  return done;
}

// The arguments are the context, the least and the most events, and the room for them.
static long get_events(const struct call *call, long done) {
  struct call rest = *call;
  for (struct outcome got = {.was_cut = true}; got.was_cut && done < call->b; done += got.count) {
    rest.b = call->b - done;
    rest.c = call->c - done;
    rest.d = (long)((struct io_event *)call->d + done);
    got = make(&rest);
  }
  return done;
}

static bool is_whole(const struct call *call, long done) {
  if (call->number == SYS_sendmsg || call->number == SYS_recvmsg)
    return (size_t)done >= size_of((void *)call->b);
  if (call->number == SYS_writev || call->number == SYS_pwritev2)
    return (size_t)done >= size_of(&(struct msghdr){.msg_iov = (void *)call->b, (size_t)call->c});
  if (call->number != SYS_sendmmsg || done < (unsigned)call->c)
    return false;
  const struct mmsghdr *last = (struct mmsghdr *)call->b + done - 1;
  return last->msg_len >= size_of(&last->msg_hdr);
}

// The program's own instruction makes the call again, so a later stop finds it as this one did.
static long start_again(struct call *call) {
  call->return_address -= SYSCALL_SIZE;
  return call->number;
}

// A peek has taken nothing, unless the socket keeps an offset for it.
static long peek_again(struct call *call, long done) {
  bool lost_its_room =
      call->number == SYS_recvmsg && ((struct msghdr *)call->b)->msg_control != NULL;
  return lost_its_room || int_option(call->fd, SO_PEEK_OFF) >= 0 ? done : start_again(call);
}

static long finish_on_descriptor(struct call *call, long done, uint64_t waited) {
  struct call rest = *call;
  const struct msghdr *message = (void *)call->b;
  // Datagrams move whole. A receive also ends at the bytes that came with descriptors.
  bool is_receive = call->number == SYS_recvfrom || call->number == SYS_recvmsg;
  if (is_whole(call, done) || (is_receive && int_option(call->fd, SO_TYPE) != SOCK_STREAM) ||
      (call->number == SYS_recvmsg && message->msg_controllen != 0) || !may_go_on(call, waited))
    return done;
  if (is_receive && ((call->number == SYS_recvmsg ? call->c : call->d) & MSG_PEEK))
    return peek_again(call, done);
  switch (call->number) {
  case SYS_sendmsg:
  case SYS_recvmsg:
    return move_parts(call, message->msg_iov, message->msg_iovlen, done);
  case SYS_readv:
  case SYS_writev:
  case SYS_pwritev2:
    return move_parts(call, (void *)call->b, (size_t)call->c, done);
  case SYS_sendmmsg:
    return send_messages(call, done);
  case SYS_sendfile:
    return copy_rest(&rest, &rest.d, done);
  default:
    return move_bytes(call, call->b, call->c, done);
  }
}

static long finish_wait(struct call *call, uint64_t waited) {
  long ready = await_socket(call, waited, false);
  if (ready == 0)
    return call->number == SYS_connect ? -EINPROGRESS : -EAGAIN;
  return ready < 0 ? ready : start_again(call);
}

__attribute__((used)) static long finish(struct call *call, long done, uint64_t waited) {
  struct call rest = *call;
  if (done < 0)
    return finish_wait(call, waited);
  switch (call->number) {
  case SYS_getrandom:
    return move_bytes(call, call->fd, call->b, done);
  case SYS_splice: // it ends when its pipe is empty
    rest.f |= SPLICE_F_NONBLOCK;
    return copy_rest(&rest, &rest.e, done);
  case SYS_copy_file_range:
    return copy_rest(&rest, &rest.e, done);
  case SYS_recvmmsg:
    return receive_messages(call, done, waited);
  case SYS_io_getevents:
  case SYS_io_pgetevents:
    return get_events(call, done);
  default:
    return finish_on_descriptor(call, done, waited);
  }
}

// On entry the stack holds the call's number, the address after it, and the red zone. rax has its
// result, and r11 the nanoseconds for which it has waited.
#define SAVE(name) "push %" #name "; .cfi_adjust_cfa_offset 8\n"
#define RESTORE(name) "pop %" #name "; .cfi_adjust_cfa_offset -8\n"
// clang-format off
__asm__(".pushsection .text\n"
        ".globl " FINISH_CALL_FUNCTION "; .type " FINISH_CALL_FUNCTION ", @function\n"
        FINISH_CALL_FUNCTION ":\n"
        ".cfi_startproc; .cfi_def_cfa_offset 144; .cfi_offset %rip, -136\n"
        SAVE(r9) SAVE(r8) SAVE(r10) SAVE(rdx) SAVE(rsi) SAVE(rdi)
        "mov %rsp, %rdi; mov %rax, %rsi; mov %r11, %rdx\n"
        SAVE(rbp) ".cfi_rel_offset %rbp, 0\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "and $-16, %rsp; call finish\n"
        "mov %rbp, %rsp; .cfi_def_cfa_register %rsp\n"
        RESTORE(rbp) ".cfi_restore %rbp\n"
        RESTORE(rdi) RESTORE(rsi) RESTORE(rdx) RESTORE(r10) RESTORE(r8) RESTORE(r9) RESTORE(rcx)
        "ret $128\n"
        ".cfi_endproc; .size " FINISH_CALL_FUNCTION ", . - " FINISH_CALL_FUNCTION "\n"
        ".popsection");
// clang-format on

#endif
