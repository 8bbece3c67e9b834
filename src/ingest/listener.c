#include "src/ingest/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/common/hash.h"
#include "src/ingest/records.h"
#include "src/linux/process_probe.h"

#define FIRST_BYTES_TIMEOUT (5 * SECOND)

enum { ACCEPTS_AT_ONCE = 1024, MOST_ATTACHED = 2, FDS_PER_HOST = 3, OWN_FDS = 16 };

struct attachments {
  int fds[MOST_ATTACHED];
  size_t count;
};

// A connection that is not yet known to be a host or a client.
struct pending_connection {
  struct listener *listener;
  struct watcher socket;
  struct peer peer;
  bool admitted, came_by_fork;
  uint64_t deadline;
  struct wire_hello hello;
  size_t hello_size;
  struct attachments attached;
};

// Whoever holds the other end descends by fork from an admitted host, and is admitted with that
// host's credentials (`founder`), even if it has since changed user.
struct fork_socket {
  struct listener *listener;
  struct watcher socket;
  struct credentials founder;
};

static ssize_t receive(int socket, void *data, size_t size, struct attachments *attached) {
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MOST_ATTACHED * sizeof(int))];
  } control;
  struct iovec part = {data, size};
  struct msghdr message = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  struct cmsghdr *header = got < 0 ? NULL : CMSG_FIRSTHDR(&message);
  if (header == NULL || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
    return got;
  for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
    int fd;
    memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
    if (attached->count < MOST_ATTACHED)
      attached->fds[attached->count++] = fd;
    else
      close(fd);
  }
  return got;
}

static void close_attachments(struct attachments *attached) {
  while (attached->count > 0)
    close(attached->fds[--attached->count]);
}

// A socket connected to someone else's server would carry that server's credentials.
static bool is_end_of_pair(int fd, int type) {
  struct sockaddr_un ours = {0}, theirs = {0};
  int actual_type = 0;
  socklen_t our_size = sizeof ours, their_size = sizeof theirs, type_size = sizeof actual_type;
  return getsockopt(fd, SOL_SOCKET, SO_TYPE, &actual_type, &type_size) == 0 &&
         actual_type == type && getsockname(fd, (struct sockaddr *)&ours, &our_size) == 0 &&
         ours.sun_family == AF_UNIX &&
         getpeername(fd, (struct sockaddr *)&theirs, &their_size) == 0 &&
         our_size == sizeof(sa_family_t) && their_size == sizeof(sa_family_t);
}

static void refuse(struct listener *listener, const char *reason) {
  listener->hosts->heap->refused++;
  listener->hosts->heap->refusal = reason;
}

// A refused host tries again and again, but is one process.
static void refuse_image(struct listener *listener, uint64_t image, const char *reason) {
  if (map_find(&listener->refused_images, hash_mix(image), NULL, NULL) != NULL)
    return;
  if (listener->refused_images.count >= MOST_HOSTS)
    map_clear(&listener->refused_images);
  map_add(&listener->refused_images, hash_mix(image), listener);
  refuse(listener, reason);
}

static void on_connection_ready(struct watcher *watcher);

// `founder` is set if it came through a fork socket.
static void add_connection(struct listener *listener, int fd, const struct credentials *founder,
                           bool is_invited) {
  struct peer peer;
  if (!peer_identify(fd, &peer)) {
    close(fd);
    return;
  }
  if (founder != NULL)
    peer.credentials = *founder;
  struct pending_connection *connection = NEW(struct pending_connection);
  connection->listener = listener;
  connection->peer = peer;
  connection->admitted = is_invited || access_admits(listener->policy, &peer.credentials);
  connection->came_by_fork = founder != NULL;
  connection->deadline = clock_now() + FIRST_BYTES_TIMEOUT;
  ARRAY_ADD(listener->pending, connection);
  if (loop_watch_urgent(listener->loop, &connection->socket, fd, on_connection_ready))
    on_connection_ready(&connection->socket);
}

static void close_fork_socket(struct fork_socket *fork_socket) {
  loop_close(fork_socket->listener->loop, &fork_socket->socket);
  fork_socket->listener->has_closed_fork_socket = true;
}

static void on_fork_socket_ready(struct watcher *watcher) {
  struct fork_socket *fork_socket = OWNER_OF(watcher, struct fork_socket, socket);
  for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
    struct attachments attached = {.count = 0};
    char byte;
    ssize_t got = receive(watcher->fd, &byte, 1, &attached);
    if (got > 0 && attached.count == 1 && is_end_of_pair(attached.fds[0], SOCK_STREAM))
      add_connection(fork_socket->listener, attached.fds[--attached.count], &fork_socket->founder,
                     true);
    else if (got > 0 && attached.count == 0)
      refuse(fork_socket->listener,
             "came when the collector had no descriptor left (see ulimit -n)");
    close_attachments(&attached);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
      close_fork_socket(fork_socket);
    if (got <= 0)
      return;
  }
}

static void add_fork_socket(struct listener *listener, int fd, const struct credentials *founder) {
  if (listener->fork_sockets.count >= listener->most_hosts || !is_end_of_pair(fd, SOCK_SEQPACKET)) {
    close(fd);
    return;
  }
  struct fork_socket *fork_socket = NEW(struct fork_socket);
  fork_socket->listener = listener;
  fork_socket->founder = *founder;
  ARRAY_ADD(listener->fork_sockets, fork_socket);
  if (loop_watch_urgent(listener->loop, &fork_socket->socket, fd, on_fork_socket_ready))
    on_fork_socket_ready(
        &fork_socket->socket); // children's events belong in the same round as their parent's
  else
    close_fork_socket(fork_socket);
}

static const char *reason_to_refuse(const struct pending_connection *connection) {
  const struct listener *listener = connection->listener;
  const struct wire_hello *hello = &connection->hello;
  size_t expected = !!(hello->flags & WIRE_HELLO_OUTBOX) + !!(hello->flags & WIRE_HELLO_DOOR);
  if (!connection->admitted && !access_knows_token(listener->policy, hello))
    return "belongs to another user (see --allow-user and --allow-group)";
  if (connection->came_by_fork && (hello->flags & WIRE_HELLO_DOOR))
    return "brought a fork socket through a fork socket";
  if (hello_check(hello) != NULL)
    return hello_check(hello);
  if (listener->hosts->hosts.count >= listener->most_hosts)
    return "came when the collector was at its limit of processes (see ulimit -n)";
  return connection->attached.count == expected ? NULL : "lacked the descriptors that it announced";
}

static void hand_on_as_host(struct pending_connection *connection) {
  struct listener *listener = connection->listener;
  const char *reason = reason_to_refuse(connection);
  if (reason != NULL) {
    refuse_image(listener, connection->hello.image, reason);
    loop_close(listener->loop, &connection->socket);
    return;
  }
  struct attachments *attached = &connection->attached;
  int fork_socket =
      connection->hello.flags & WIRE_HELLO_DOOR ? attached->fds[--attached->count] : -1;
  int outbox = attached->count > 0 ? attached->fds[--attached->count] : -1;
  host_set_add(listener->hosts, &connection->hello, &connection->peer,
               loop_release(listener->loop, &connection->socket), outbox);
  if (fork_socket >= 0)
    add_fork_socket(listener, fork_socket, &connection->peer.credentials);
}

static void on_connection_ready(struct watcher *watcher) {
  struct pending_connection *connection = OWNER_OF(watcher, struct pending_connection, socket);
  struct listener *listener = connection->listener;
  char first = 0;
  if (connection->hello_size == 0 && recv(watcher->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
      errno == EAGAIN)
    return;
  if (first == '{') {
    listener->on_client(listener, loop_release(listener->loop, watcher),
                        &connection->peer.credentials, connection->admitted);
    return;
  }
  ssize_t got = receive(watcher->fd, (char *)&connection->hello + connection->hello_size,
                        sizeof connection->hello - connection->hello_size, &connection->attached);
  if (got < 0 && (errno == EAGAIN || errno == EINTR))
    return;
  connection->hello_size += got > 0 ? (size_t)got : 0;
  size_t magic_size = min_u64(connection->hello_size, sizeof connection->hello.magic);
  if (got <= 0 || memcmp(connection->hello.magic, WIRE_MAGIC, magic_size) != 0)
    loop_close(listener->loop, watcher);
  else if (connection->hello_size == sizeof connection->hello)
    hand_on_as_host(connection);
}

static void on_listener_ready(struct watcher *watcher) {
  struct listener *listener = OWNER_OF(watcher, struct listener, socket);
  for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
      add_connection(listener, fd, NULL, false);
      // The backlog may have been full, and the kernel does not report the connections it refused.
      if (++listener->accepted_in_a_row == listener->queue_size)
        refuse(listener, "came when the collector's queue was full, and may stand for many");
      continue;
    }
    listener->accepted_in_a_row = 0;
    if (errno != EMFILE && errno != ENFILE)
      return;
    descriptor_close(&listener->spare_fd);
    if ((fd = accept4(watcher->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0)
      refuse(listener, "came when the collector had no descriptor left (see ulimit -n)");
    descriptor_close(&fd);
    listener->spare_fd = open("/", O_PATH | O_CLOEXEC);
    return;
  }
}

bool listener_open(struct listener *listener, int socket) {
  struct rlimit files = {0, 0};
  getrlimit(RLIMIT_NOFILE, &files);
  // Of what the collector does not need for itself, a quarter is left for binaries, clients and
  // output.
  listener->most_hosts =
      min_u64(MOST_HOSTS, (files.rlim_cur - min_u64(OWN_FDS, files.rlim_cur)) / (FDS_PER_HOST + 1));
  listener->spare_fd = open("/", O_PATH | O_CLOEXEC);
  listener->queue_size = probe_listen_queue_size();
  return loop_watch_urgent(listener->loop, &listener->socket, socket, on_listener_ready);
}

void listener_invite(struct listener *listener, int socket) {
  add_connection(listener, socket, NULL, true);
}

static void hang_up_on_silent(struct listener *listener, uint64_t now) {
  size_t silent = 0, most_silent = min_u64(MOST_PENDING, listener->most_hosts / 2);
  ARRAY_EACH(connection, listener->pending)
    silent += (*connection)->socket.fd >= 0;
  // By index, since a hello that is read here may bring children, which are added to the array.
  for (size_t i = 0, count = listener->pending.count; i < count; i++) {
    struct pending_connection *connection = listener->pending.items[i];
    if (connection->socket.fd < 0 || (now < connection->deadline && silent <= most_silent))
      continue;
    on_connection_ready(&connection->socket); // data may have come while we were suspended
    loop_close(listener->loop, &connection->socket);
    silent--;
  }
}

void listener_tidy(struct listener *listener, uint64_t now) {
  hang_up_on_silent(listener, now);
  size_t kept = 0;
  ARRAY_EACH(item, listener->pending) {
    struct pending_connection *connection = *item;
    if (connection->socket.fd >= 0) {
      listener->pending.items[kept++] = connection;
    } else {
      close_attachments(&connection->attached);
      free(connection);
    }
  }
  listener->pending.count = kept;

  if (!listener->has_closed_fork_socket)
    return;
  listener->has_closed_fork_socket = false;
  kept = 0;
  ARRAY_EACH(fork_socket, listener->fork_sockets) {
    if ((*fork_socket)->socket.fd >= 0)
      listener->fork_sockets.items[kept++] = *fork_socket;
    else
      free(*fork_socket);
  }
  listener->fork_sockets.count = kept;
}

bool listener_is_busy(const struct listener *listener) {
  bool busy = listener->fork_sockets.count > 0;
  ARRAY_EACH(connection, listener->pending)
    busy |= (*connection)->admitted;
  return busy || poll(&(struct pollfd){.fd = listener->socket.fd, .events = POLLIN}, 1, 0) > 0;
}

void listener_close(struct listener *listener) {
  loop_close(listener->loop, &listener->socket);
  descriptor_close(&listener->spare_fd);
  ARRAY_EACH(connection, listener->pending)
    loop_close(listener->loop, &(*connection)->socket);
  ARRAY_EACH(fork_socket, listener->fork_sockets)
    close_fork_socket(*fork_socket);
  listener_tidy(listener, 0);
  free(listener->pending.items);
  free(listener->fork_sockets.items);
  map_clear(&listener->refused_images);
}
