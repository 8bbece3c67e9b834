#include "src/ingest/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/common/hash.h"
#include "src/heap/records.h"

#define TIME_TO_SPEAK (5 * SECOND)

enum { ACCEPTS_AT_ONCE = 1024, MOST_ATTACHED = 2, FDS_PER_HOST = 3 };

struct attachments {
  int fds[MOST_ATTACHED];
  size_t count;
};

// A connection that has not yet said what it is.
struct arrival {
  struct gate *gate;
  struct watcher socket;
  struct peer peer;
  bool admitted, came_by_door;
  uint64_t deadline;
  struct wire_hello hello;
  size_t hello_size;
  struct attachments attached;
};

// Whoever holds the other end descends by fork from an admitted host, and comes in as that host's
// user, whatever it has become since.
struct door {
  struct gate *gate;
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

static void refuse(struct gate *gate, const char *reason) {
  gate->hosts->heap->refused++;
  gate->hosts->heap->refusal = reason;
}

// A refused host tries again and again, but is one process.
static void refuse_image(struct gate *gate, uint64_t image, const char *reason) {
  if (map_find(&gate->refused_images, hash_mix(image), NULL, NULL) != NULL)
    return;
  if (gate->refused_images.count >= MOST_HOSTS)
    map_clear(&gate->refused_images);
  map_add(&gate->refused_images, hash_mix(image), gate);
  refuse(gate, reason);
}

static void on_arrival_ready(struct watcher *watcher);

static void add_arrival(struct gate *gate, int fd, const struct credentials *founder) {
  struct peer peer;
  if (!access_identify(fd, &peer)) {
    close(fd);
    return;
  }
  if (founder != NULL)
    peer.credentials = *founder;
  struct arrival *arrival = NEW(struct arrival);
  arrival->gate = gate;
  arrival->peer = peer;
  arrival->admitted = founder != NULL || access_admits(gate->policy, &peer.credentials);
  arrival->came_by_door = founder != NULL;
  arrival->deadline = clock_now() + TIME_TO_SPEAK;
  ARRAY_ADD(gate->arrivals, arrival);
  if (loop_watch_urgent(gate->loop, &arrival->socket, fd, on_arrival_ready))
    on_arrival_ready(&arrival->socket);
}

static void on_door_ready(struct watcher *watcher) {
  struct door *door = OWNER_OF(watcher, struct door, socket);
  for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
    struct attachments attached = {.count = 0};
    char byte;
    ssize_t got = receive(watcher->fd, &byte, 1, &attached);
    if (got > 0 && attached.count == 1 && is_end_of_pair(attached.fds[0], SOCK_STREAM))
      add_arrival(door->gate, attached.fds[--attached.count], &door->founder);
    else if (got > 0 && attached.count == 0)
      refuse(door->gate, "came when the collector had no descriptor left (see ulimit -n)");
    close_attachments(&attached);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
      loop_close(door->gate->loop, watcher);
    if (got <= 0)
      return;
  }
}

static void add_door(struct gate *gate, int fd, const struct credentials *founder) {
  if (gate->doors.count >= gate->most_hosts || !is_end_of_pair(fd, SOCK_SEQPACKET)) {
    close(fd);
    return;
  }
  struct door *door = NEW(struct door);
  door->gate = gate;
  door->founder = *founder;
  ARRAY_ADD(gate->doors, door);
  if (loop_watch_urgent(gate->loop, &door->socket, fd, on_door_ready))
    on_door_ready(&door->socket); // children's events belong in the same round as their parent's
}

static const char *reason_to_refuse(const struct arrival *arrival) {
  const struct gate *gate = arrival->gate;
  const struct wire_hello *hello = &arrival->hello;
  size_t expected = !!(hello->flags & WIRE_HELLO_OUTBOX) + !!(hello->flags & WIRE_HELLO_DOOR);
  if (!arrival->admitted && !access_knows_token(gate->policy, hello))
    return "belongs to another user (see --allow-user and --allow-group)";
  if (arrival->came_by_door && (hello->flags & WIRE_HELLO_DOOR))
    return "brought a door through a door";
  if (hello_check(hello) != NULL)
    return hello_check(hello);
  if (gate->hosts->hosts.count >= gate->most_hosts)
    return "came when the collector was at its limit of processes (see ulimit -n)";
  return arrival->attached.count == expected ? NULL : "lacked the descriptors that it announced";
}

static void hand_on_as_host(struct arrival *arrival) {
  struct gate *gate = arrival->gate;
  const char *reason = reason_to_refuse(arrival);
  if (reason != NULL) {
    refuse_image(gate, arrival->hello.image, reason);
    loop_close(gate->loop, &arrival->socket);
    return;
  }
  struct attachments *attached = &arrival->attached;
  int door = arrival->hello.flags & WIRE_HELLO_DOOR ? attached->fds[--attached->count] : -1;
  int outbox = attached->count > 0 ? attached->fds[--attached->count] : -1;
  host_set_add(gate->hosts, &arrival->hello, &arrival->peer,
               loop_release(gate->loop, &arrival->socket), outbox);
  if (door >= 0)
    add_door(gate, door, &arrival->peer.credentials);
}

static void on_arrival_ready(struct watcher *watcher) {
  struct arrival *arrival = OWNER_OF(watcher, struct arrival, socket);
  struct gate *gate = arrival->gate;
  char first = 0;
  if (arrival->hello_size == 0 && recv(watcher->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
      errno == EAGAIN)
    return;
  if (first == '{') {
    client_set_add(gate->clients, loop_release(gate->loop, watcher), &arrival->peer.credentials,
                   arrival->admitted);
    return;
  }
  ssize_t got = receive(watcher->fd, (char *)&arrival->hello + arrival->hello_size,
                        sizeof arrival->hello - arrival->hello_size, &arrival->attached);
  if (got < 0 && (errno == EAGAIN || errno == EINTR))
    return;
  arrival->hello_size += got > 0 ? (size_t)got : 0;
  size_t magic_size = min_u64(arrival->hello_size, sizeof arrival->hello.magic);
  if (got <= 0 || memcmp(arrival->hello.magic, WIRE_MAGIC, magic_size) != 0)
    loop_close(gate->loop, watcher);
  else if (arrival->hello_size == sizeof arrival->hello)
    hand_on_as_host(arrival);
}

static void on_listener_ready(struct watcher *watcher) {
  struct gate *gate = OWNER_OF(watcher, struct gate, listener);
  for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
      add_arrival(gate, fd, NULL);
      continue;
    }
    if (errno != EMFILE && errno != ENFILE)
      return;
    descriptor_close(&gate->spare_fd);
    if ((fd = accept4(watcher->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0)
      refuse(gate, "came when the collector had no descriptor left (see ulimit -n)");
    descriptor_close(&fd);
    gate->spare_fd = open("/", O_PATH | O_CLOEXEC);
    return;
  }
}

bool gate_open(struct gate *gate, int listener) {
  struct rlimit files = {0, 0};
  getrlimit(RLIMIT_NOFILE, &files);
  // A quarter is left for binaries, clients and output.
  gate->most_hosts = min_u64(MOST_HOSTS, files.rlim_cur / (FDS_PER_HOST + 1));
  gate->spare_fd = open("/", O_PATH | O_CLOEXEC);
  return loop_watch_urgent(gate->loop, &gate->listener, listener, on_listener_ready);
}

void gate_tidy(struct gate *gate, uint64_t now) {
  size_t silent = 0, kept = 0, most_silent = min_u64(MOST_ARRIVALS, gate->most_hosts / 2);
  ARRAY_EACH(arrival, gate->arrivals)
    silent += (*arrival)->socket.fd >= 0;
  ARRAY_EACH(item, gate->arrivals) {
    struct arrival *arrival = *item;
    // Its words may have come while the collector itself was stopped.
    if (arrival->socket.fd >= 0 && (now >= arrival->deadline || silent > most_silent)) {
      on_arrival_ready(&arrival->socket);
      loop_close(gate->loop, &arrival->socket);
      silent--;
    }
    if (arrival->socket.fd >= 0) {
      gate->arrivals.items[kept++] = arrival;
    } else {
      close_attachments(&arrival->attached);
      free(arrival);
    }
  }
  gate->arrivals.count = kept;

  kept = 0;
  ARRAY_EACH(door, gate->doors) {
    if ((*door)->socket.fd >= 0)
      gate->doors.items[kept++] = *door;
    else
      free(*door);
  }
  gate->doors.count = kept;
}

bool gate_is_busy(const struct gate *gate) {
  bool busy = gate->doors.count > 0;
  ARRAY_EACH(arrival, gate->arrivals)
    busy |= (*arrival)->admitted;
  return busy || poll(&(struct pollfd){.fd = gate->listener.fd, .events = POLLIN}, 1, 0) > 0;
}

void gate_close(struct gate *gate) {
  loop_close(gate->loop, &gate->listener);
  descriptor_close(&gate->spare_fd);
  ARRAY_EACH(arrival, gate->arrivals)
    loop_close(gate->loop, &(*arrival)->socket);
  ARRAY_EACH(door, gate->doors)
    loop_close(gate->loop, &(*door)->socket);
  gate_tidy(gate, 0);
  free(gate->arrivals.items);
  free(gate->doors.items);
  map_clear(&gate->refused_images);
}
