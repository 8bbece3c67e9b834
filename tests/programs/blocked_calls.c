// A thread in each system call that a tracer's stop would cut short, or whose timeout it would
// start again. It says "ready" when all are asleep, and "ok" if each call ends as it would have.
//
// usage: blocked_calls transfers [NAME]   the calls can end once a line has been read
//        blocked_calls filtered           the same, under a harmless seccomp filter
//        blocked_calls slow               one long write, which is read slowly until then
//        blocked_calls random             reads random bytes until then
//        blocked_calls timeouts SECONDS   logs each call's name and how long it took
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#undef BLOCK_SIZE // the kernel's, where host.h has its own
#include "tests/hosts/filter.h"

enum { MUCH = 1 << 20, HALF = MUCH / 2, MOST_CALLS = 32, OVER_TCP = -1 };

struct call {
  const char *name;
  void (*make)(int near, int far);
  void (*let_end)(int far);
  int type, ends[2];
  _Atomic pid_t thread;
};

static char bytes[MUCH];
static struct iovec parts[] = {{bytes, 100}, {bytes, 0}, {bytes + 100, MUCH - 100}};
static struct timespec timeout;

static void drain(int far) {
  static char got[MUCH];
  CHECK(recv(far, got, MUCH, MSG_WAITALL) == MUCH && memcmp(got, bytes, MUCH) == 0);
}

static void send_start(int far) {
  CHECK(write(far, "abcd", 4) == 4);
}

static void send_end(int far) {
  CHECK(write(far, "efgh", 4) == 4);
}

#define CALL(name)                                                                                 \
  static void name(__attribute__((unused)) int near, __attribute__((unused)) int far)

CALL(by_write) {
  CHECK(write(near, bytes, MUCH) == MUCH);
}

CALL(by_writev) {
  CHECK(writev(near, parts, 3) == MUCH);
}

CALL(by_pwritev2) {
  CHECK(pwritev2(near, parts, 3, -1, 0) == MUCH);
}

CALL(by_send) {
  CHECK(send(near, bytes, MUCH, 0) == MUCH);
}

CALL(by_sendmsg) {
  CHECK(sendmsg(near, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0) == MUCH);
}

CALL(by_sendmmsg) {
  struct mmsghdr messages[] = {{{.msg_iov = &(struct iovec){bytes, HALF}, .msg_iovlen = 1}},
                               {{.msg_iov = &(struct iovec){bytes + HALF, HALF}, .msg_iovlen = 1}}};
  CHECK(sendmmsg(near, messages, 2, 0) == 2);
  CHECK(messages[0].msg_len == HALF && messages[1].msg_len == HALF);
}

CALL(by_sendfile) {
  int file = memfd_create("", 0);
  off_t offset = 0;
  CHECK(write(file, bytes, MUCH) == MUCH);
  CHECK(sendfile(near, file, &offset, MUCH) == MUCH && offset == MUCH);
}

// It asks for more than the pipe holds, and must not wait for that.
CALL(by_splice) {
  int ends[2];
  CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, MUCH) >= MUCH);
  CHECK(write(ends[1], bytes, MUCH) == MUCH);
  CHECK(splice(ends[0], NULL, near, NULL, MUCH + 1, 0) == MUCH);
}

static void receive_all(int near, int far, int flags) {
  char got[8];
  send_start(far);
  CHECK(recv(near, got, 8, MSG_WAITALL | flags) == 8 && memcmp(got, "abcdefgh", 8) == 0);
}

CALL(by_recv) {
  receive_all(near, far, 0);
}

CALL(by_peeking) {
  receive_all(near, far, MSG_PEEK);
}

CALL(by_recvmsg) {
  char got[8];
  struct msghdr message = {.msg_iov = (struct iovec[]){{got, 5}, {got + 5, 3}}, .msg_iovlen = 2};
  send_start(far);
  CHECK(recvmsg(near, &message, MSG_WAITALL) == 8 && memcmp(got, "abcdefgh", 8) == 0);
}

static void send_end_with_descriptor(int far) {
  _Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof far)] = {0};
  struct msghdr message = {NULL, 0, &(struct iovec){"efgh", 4}, 1, space, sizeof space};
  struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
  *rights = (struct cmsghdr){CMSG_LEN(sizeof far), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(rights), &far, sizeof far);
  CHECK(sendmsg(far, &message, 0) == 4);
}

// This one may be short, but the descriptor must not be lost.
CALL(by_recvmsg_with_rights) {
  _Alignas(struct cmsghdr) char space[64];
  char got[8];
  struct msghdr message;
  send_start(far);
  for (ssize_t done = 0, size; done < 8; done += size) {
    message = (struct msghdr){NULL, 0, &(struct iovec){got, 8 - done}, 1, space, sizeof space};
    CHECK((size = recvmsg(near, &message, MSG_WAITALL)) > 0);
  }
  CHECK(CMSG_FIRSTHDR(&message) != NULL);
}

// The kernel also leaves the interruption on the socket, as the next call's error.
CALL(by_recvmmsg) {
  char got[8];
  struct mmsghdr messages[] = {{{.msg_iov = &(struct iovec){got, 4}, .msg_iovlen = 1}},
                               {{.msg_iov = &(struct iovec){got + 4, 4}, .msg_iovlen = 1}}};
  send_start(far);
  CHECK(recvmmsg(near, messages, 2, 0, NULL) == 2 && memcmp(got, "abcdefgh", 8) == 0);
  CHECK(recv(near, got, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
}

CALL(by_io_getevents) {
  aio_context_t context = 0;
  struct iocb writable = {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = near, .aio_buf = POLLOUT};
  struct iocb readable = {1, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = near, POLLIN};
  struct io_event events[2];
  CHECK(syscall(SYS_io_setup, 2, &context) == 0);
  CHECK(syscall(SYS_io_submit, context, 2, (struct iocb *[]){&writable, &readable}) == 2);
  CHECK(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2 && events[1].data == 1);
}

CALL(in_epoll_wait) {
  CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, (int)timeout.tv_sec * 1000) == 0);
}

CALL(in_sigtimedwait) {
  sigset_t none;
  sigemptyset(&none);
  CHECK(sigtimedwait(&none, NULL, &timeout) == -1 && errno == EAGAIN);
}

CALL(in_semtimedop) {
  int set = semget(IPC_PRIVATE, 1, 0600);
  bool timed_out = semtimedop(set, &(struct sembuf){0, -1}, 1, &timeout) == -1 && errno == EAGAIN;
  CHECK(semctl(set, 0, IPC_RMID) == 0 && timed_out);
}

static void await_events(long number) {
  aio_context_t context = 0;
  CHECK(syscall(SYS_io_setup, 1, &context) == 0);
  CHECK(syscall(number, context, 1, 1, &(struct io_event){0}, &timeout, NULL) == 0);
}

CALL(in_io_getevents) {
  await_events(SYS_io_getevents);
}

CALL(in_io_pgetevents) {
  await_events(SYS_io_pgetevents);
}

static void limit(int socket, int option, time_t seconds) {
  struct timeval time = {seconds};
  CHECK(setsockopt(socket, SOL_SOCKET, option, &time, sizeof time) == 0);
}

CALL(in_recv) {
  limit(near, SO_RCVTIMEO, timeout.tv_sec);
  CHECK(recv(near, &(char){0}, 1, 0) == -1 && errno == EAGAIN);
}

CALL(in_recv_of_all) {
  limit(near, SO_RCVTIMEO, timeout.tv_sec);
  send_start(far);
  CHECK(recv(near, (char[8]){0}, 8, MSG_WAITALL) == 4);
}

CALL(in_write) {
  limit(near, SO_SNDTIMEO, timeout.tv_sec);
  while (send(near, bytes, MUCH, MSG_DONTWAIT) > 0)
    continue;
  CHECK(write(near, bytes, MUCH) == -1 && errno == EAGAIN);
}

CALL(by_read_in_time) {
  limit(near, SO_RCVTIMEO, 1000);
  CHECK(read(near, (char[8]){0}, 8) == 4);
}

static void reset(int far) {
  CHECK(setsockopt(far, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)) == 0);
  CHECK(close(far) == 0);
}

// Had the first call taken the error, the second would raise SIGPIPE.
CALL(by_write_until_reset) {
  CHECK(setsockopt(near, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)) == 0);
  CHECK(write(near, bytes, MUCH) > 0);
  CHECK(write(near, bytes, MUCH) == -1 && errno == ECONNRESET);
}

// Here it would report an orderly end.
CALL(by_recv_until_reset) {
  send_start(far);
  CHECK(recv(near, (char[8]){0}, 8, MSG_WAITALL) == 4);
  CHECK(recv(near, (char[8]){0}, 8, MSG_WAITALL) == -1 && errno == ECONNRESET);
}

static void take_half_and_close(int far) {
  static char got[HALF];
  CHECK(recv(far, got, HALF, MSG_WAITALL) == HALF && close(far) == 0);
}

CALL(by_write_until_close) {
  CHECK(write(near, bytes, MUCH) >= HALF);
}

static pid_t signalled;
static bool is_asleep(pid_t thread);

static void do_nothing(__attribute__((unused)) int number) {}

static void take_half_and_signal(int far) {
  static char got[HALF];
  CHECK(recv(far, got, HALF, MSG_WAITALL) == HALF);
  while (!is_asleep(signalled))
    usleep(1000);
  CHECK(syscall(SYS_tgkill, getpid(), signalled, SIGUSR1) == 0);
}

CALL(by_write_until_signal) {
  signalled = (pid_t)syscall(SYS_gettid);
  CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, NULL) == 0);
  CHECK(write(near, bytes, MUCH) >= HALF);
}

#define ROW(name, ...)                                                                             \
  { #name, name, __VA_ARGS__ }
static struct call transfers[MOST_CALLS] = {
    ROW(by_write, drain),
    ROW(by_writev, drain),
    ROW(by_pwritev2, drain),
    ROW(by_send, drain),
    ROW(by_sendmsg, drain),
    ROW(by_sendmmsg, drain),
    ROW(by_sendfile, drain),
    ROW(by_splice, drain),
    ROW(by_recv, send_end),
    ROW(by_peeking, send_end, OVER_TCP),
    ROW(by_recvmsg, send_end),
    ROW(by_recvmsg_with_rights, send_end_with_descriptor),
    ROW(by_recvmmsg, send_end, SOCK_DGRAM),
    ROW(by_io_getevents, send_end),
    ROW(by_read_in_time, send_end),
    ROW(by_write_until_reset, reset, OVER_TCP),
    ROW(by_recv_until_reset, reset, OVER_TCP),
    ROW(by_write_until_close, take_half_and_close),
    ROW(by_write_until_signal, take_half_and_signal),
};
static struct call timeouts[MOST_CALLS] = {
    ROW(in_epoll_wait),    ROW(in_sigtimedwait), ROW(in_semtimedop),  ROW(in_io_getevents),
    ROW(in_io_pgetevents), ROW(in_recv),         ROW(in_recv_of_all), ROW(in_write),
};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *make_call(void *argument) {
  struct call *call = argument;
  double start = now();
  call->thread = (pid_t)syscall(SYS_gettid);
  call->make(call->ends[0], call->ends[1]);
  if (call->let_end == NULL)
    fprintf(stderr, "%s %f\n", call->name, now() - start);
  call->thread = -1;
  return NULL;
}

static bool is_asleep(pid_t thread) {
  char path[64], text[256] = "";
  snprintf(path, sizeof path, "/proc/%d/stat", thread);
  int file = open(path, O_RDONLY);
  bool asleep = file >= 0 && read(file, text, sizeof text - 1) > 0 && strstr(text, ") S ") != NULL;
  close(file);
  return asleep;
}

static void await_line(void) {
  puts("ready");
  fflush(stdout);
  CHECK(getchar() == '\n');
}

static void connect_over_tcp(int ends[2]) {
  struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
  CHECK(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) == 0);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(ends[0], (void *)&address, sizeof address) == 0);
  CHECK((ends[1] = accept(listener, NULL, NULL)) >= 0);
}

static void open_ends(struct call *call) {
  if (call->type == OVER_TCP)
    connect_over_tcp(call->ends);
  else
    CHECK(socketpair(AF_UNIX, call->type != 0 ? call->type : SOCK_STREAM, 0, call->ends) == 0);
}

// The process's only thread makes the call, so that is the one to be borrowed.
static void call_alone(struct call *call) {
  pid_t parent = getpid();
  open_ends(call);
  if (fork() == 0) {
    while (!is_asleep(parent))
      usleep(1000);
    await_line();
    call->let_end(call->ends[1]);
    _exit(0);
  }
  make_call(call);
}

static void call_all(struct call *calls) {
  pthread_t threads[MOST_CALLS];
  size_t count = 0;
  for (; calls[count].name != NULL; count++) {
    open_ends(&calls[count]);
    CHECK(pthread_create(&threads[count], NULL, make_call, &calls[count]) == 0);
  }
  for (size_t i = 0; i < count; i++)
    while (calls[i].thread != -1 && !is_asleep(calls[i].thread))
      usleep(1000);
  await_line();
  for (size_t i = 0; i < count; i++) {
    if (calls[i].let_end != NULL)
      calls[i].let_end(calls[i].ends[1]);
    CHECK(pthread_join(threads[i], NULL) == 0);
  }
}

static void *write_much(void *socket) {
  enum { SIZE = 1 << 30 };
  void *zeros = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  for (;;)
    CHECK(write(*(int *)socket, zeros, SIZE) == SIZE);
  return NULL;
}

static void *read_slowly(void *socket) {
  static char got[MUCH / 16];
  while (read(*(int *)socket, got, sizeof got) > 0)
    usleep(1000);
  return NULL;
}

// These never sleep, but look for a signal after each page.
static void *fill_for_ever(void *unused) {
  static char space[16 * MUCH];
  for (int device = open("/dev/urandom", O_RDONLY);;) {
    CHECK(getrandom(space, sizeof space, 0) == sizeof space);
    CHECK(read(device, space, sizeof space) == sizeof space);
  }
  return unused;
}

int main(int argc, char **argv) {
  CHECK(argc >= 2);
  for (size_t i = 0; i < MUCH; i++)
    bytes[i] = (char)(i % 251);
  if (strcmp(argv[1], "timeouts") == 0) {
    timeout.tv_sec = strtol(argv[2], NULL, 10);
    call_all(timeouts);
  } else if (strcmp(argv[1], "random") == 0) {
    CHECK(pthread_create(&(pthread_t){0}, NULL, fill_for_ever, NULL) == 0);
    await_line();
  } else if (strcmp(argv[1], "slow") == 0) {
    static int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(pthread_create(&(pthread_t){0}, NULL, write_much, &ends[0]) == 0);
    CHECK(pthread_create(&(pthread_t){0}, NULL, read_slowly, &ends[1]) == 0);
    await_line();
  } else if (argc == 2) {
    if (strcmp(argv[1], "filtered") == 0)
      filter_call(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    call_all(transfers);
  } else {
    struct call *call = transfers;
    while (strcmp(call->name, argv[2]) != 0)
      call++;
    call_alone(call);
  }
  puts("ok");
  return 0;
}
