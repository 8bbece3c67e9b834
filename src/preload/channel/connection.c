#include "src/preload/channel/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "src/preload/os/sys.h"

enum { SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK, MOST_ATTACHED = 2 };

// The kernel counts, for each user, the descriptors that have been sent but not yet received. Once
// that count exceeds a program's limit on open files, often 1,024, the program can send no more.
enum { MOST_IN_FLIGHT = 512 };

static size_t outbox_size(const struct connection *connection) {
  return WIRE_RING_OFFSET + connection->ring_size;
}

// Lowers our limit on open files during the call, so that a stalled collector makes the kernel
// refuse us long before it refuses the user's other programs. Another thread could hit the lowered
// limit, so this is done only while the process has one thread.
static long send_message(const struct connection *connection, int socket,
                         const struct msghdr *message) {
  struct rlimit own = {0, 0};
  bool lowers = connection->is_only_thread && message->msg_controllen > 0 &&
                SYS(prlimit64, 0, RLIMIT_NOFILE, NULL, &own) == 0;
  struct rlimit low = {min_u64(own.rlim_cur, MOST_IN_FLIGHT), own.rlim_max};
  lowers = lowers && SYS(prlimit64, 0, RLIMIT_NOFILE, &low, NULL) == 0;
  long result = SYS(sendmsg, socket, message, MSG_NOSIGNAL | MSG_DONTWAIT);
  if (lowers)
    SYS(prlimit64, 0, RLIMIT_NOFILE, &own, NULL);
  return result;
}

// Returns 0, or a negative errno value.
static long send_with(const struct connection *connection, int socket, const void *data,
                      size_t size, const int *fds, size_t fd_count) {
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MOST_ATTACHED * sizeof(int))];
  } control = {.bytes = {0}};
  control.header.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
  control.header.cmsg_level = SOL_SOCKET;
  control.header.cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof *fds);
  struct iovec part = {(void *)data, size};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
  if (fd_count > 0) {
    message.msg_control = &control;
    message.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
  }
  long sent = send_message(connection, socket, &message);
  return sent == (long)size ? 0 : sent < 0 ? sent : -EAGAIN;
}

// Returns the memfd, or -1.
static int map_shared_outbox(struct connection *connection) {
  size_t size = outbox_size(connection);
  struct rlimit limit = {0, 0};
  SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
  if (limit.rlim_cur < size) // ftruncate would raise SIGXFSZ
    return -1;
  long fd = SYS(memfd_create, WIRE_OUTBOX_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0)
    return -1;
  if (SYS(ftruncate, fd, size) == 0 &&
      SYS(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
    connection->outbox = sys_map_shared((int)fd, size);
  if (connection->outbox != NULL)
    return (int)fd;
  SYS(close, fd);
  return -1;
}

// Returns the collector's end, or -1.
static int open_pair(struct owned_socket *ours, int type) {
  int ends[2] = {-1, -1};
  if (SYS(socketpair, AF_UNIX, type | SOCKET_FLAGS, 0, ends) != 0)
    return -1;
  if (owned_socket_adopt(ours, ends[0]))
    return ends[1];
  SYS(close, ends[1]);
  return -1;
}

// Takes over the descriptors, each of which may be -1.
static long send_hello_with(struct connection *connection, int memfd, int door) {
  int attached[MOST_ATTACHED];
  size_t count = 0;
  connection->hello.flags &= ~(uint32_t)(WIRE_HELLO_OUTBOX | WIRE_HELLO_DOOR);
  connection->outbox_is_shared = memfd >= 0;
  if (memfd >= 0) {
    connection->hello.flags |= WIRE_HELLO_OUTBOX;
    attached[count++] = memfd;
  } else {
    connection->outbox = sys_map(outbox_size(connection));
  }
  if (door >= 0) {
    connection->hello.flags |= WIRE_HELLO_DOOR;
    attached[count++] = door;
  }
  long result = connection->outbox == NULL
                    ? -ENOMEM
                    : send_with(connection, connection->socket.number, &connection->hello,
                                sizeof connection->hello, attached, count);
  while (count > 0)
    SYS(close, attached[--count]);
  return result;
}

// `door` is the collector's end of a new socket for forked children, or -1. This closes it.
static bool send_hello(struct connection *connection, int door) {
  long result = send_hello_with(connection, map_shared_outbox(connection), door);
  if (result == -ETOOMANYREFS) { // the socket alone will do
    struct wire_outbox *unshared = connection->outbox;
    connection->outbox = NULL;
    if (connection->outbox_visitors == 0)
      connection_unmap(connection, unshared);
    if (door >= 0)
      owned_socket_close(&connection->door);
    result = send_hello_with(connection, -1, -1);
  }
  if (result != 0)
    connection_close(connection);
  return result == 0;
}

bool connection_open_as_pair(struct connection *connection, struct owned_socket *far_end) {
  int theirs = open_pair(&connection->socket, SOCK_STREAM);
  if (theirs >= 0 && owned_socket_adopt(far_end, theirs) &&
      send_hello(connection, open_pair(&connection->door, SOCK_SEQPACKET)))
    return true;
  owned_socket_close(far_end);
  connection_close(connection);
  return false;
}

bool connection_open(struct connection *connection) {
  if (connection->address.sun_path[0] == '\0')
    return false;
  if (!owned_socket_is_ours(&connection->unconnected)) {
    long fd = SYS(socket, AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0 || !owned_socket_adopt(&connection->unconnected, (int)fd))
      return false;
  }
  if (SYS(connect, connection->unconnected.number, &connection->address,
          sizeof connection->address) != 0)
    return false;
  struct owned_socket connected = connection->unconnected;
  connection->unconnected.number = 0;
  connection_close(connection);
  owned_socket_close(&connection->door);
  connection->socket = connected;
  return send_hello(connection, open_pair(&connection->door, SOCK_SEQPACKET));
}

bool connection_open_through_door(struct connection *connection) {
  if (!owned_socket_is_ours(&connection->door))
    return false;
  connection_close(connection);
  int theirs = open_pair(&connection->socket, SOCK_STREAM);
  if (theirs < 0)
    return false;
  bool sent = send_hello(connection, -1) &&
              send_with(connection, connection->door.number, "", 1, &theirs, 1) == 0;
  SYS(close, theirs);
  if (!sent)
    connection_close(connection);
  return sent;
}

// Sequentially consistent with connection_close: either this sees a NULL outbox, or that sees a
// nonzero `outbox_visitors` and leaves the outbox mapped.
void connection_show_lost(struct connection *connection, uint64_t lost) {
  connection->outbox_visitors++;
  struct wire_outbox *outbox = connection->outbox;
  if (outbox != NULL)
    atomic_store_explicit(&outbox->lost, lost, memory_order_relaxed);
  connection->outbox_visitors--;
}

void connection_unmap(const struct connection *connection, struct wire_outbox *outbox) {
  sys_unmap(outbox, outbox_size(connection));
}

void connection_close(struct connection *connection) {
  struct wire_outbox *outbox = connection->outbox;
  connection->outbox = NULL; // first, so that a child forked now does not unmap it again
  if (connection->outbox_visitors == 0)
    connection_unmap(connection, outbox);
  owned_socket_close(&connection->socket);
}
