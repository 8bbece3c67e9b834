#include "src/preload/channel/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "src/preload/os/sys.h"

#define TEND_PERIOD (10 * MILLISECOND)
#define LONGEST_RETRY_DELAY (5 * SECOND)
#define NAP (5 * MILLISECOND)
#define SHORTEST_NAP (MILLISECOND / 10)
#define PATIENCE (85 * MILLISECOND) // so that the last nap, too, ends within 100 ms
#define SILENCE SECOND              // a collector that has not looked for this long is not awaited

// The host may wait for the collector for 4% of the time. Unused time adds up to at most PATIENCE.
enum { RUNNING_PER_WAITING = 25 };

enum { BATCHES_PER_RING = 16, LARGEST_BATCH = 64 << 10 };

static bool uses_socket(const struct channel *channel) {
  return channel->connection.socket.number != 0 &&
         !(channel->confined && channel->connection.outbox_is_shared);
}

bool channel_is_borrowed(const struct channel *channel) {
  long pid = SYS(getpid);
  return pid > 0 && pid != channel->connection.hello.pid;
}

static uint64_t last_alive(struct channel *channel) {
  uint64_t seen = atomic_load_explicit(&channel->connection.outbox->alive_at, memory_order_relaxed);
  return channel->last_alive = max_u64(channel->last_alive, seen);
}

static void begin_stream(struct channel *channel, uint64_t now) {
  channel->state = CHANNEL_READY;
  channel->streams++;
  channel->replay_began = channel->resume_at = 0;
  channel->written = channel->sent = channel->room_until = channel->flush_at = 0;
  channel->opened_at = channel->last_alive = now;
  channel->tend_at = now + TEND_PERIOD;
  if (channel->told_unfollowed != NULL) {
    struct wire_outbox *outbox = channel->told_unfollowed;
    channel->told_unfollowed = NULL;
    atomic_fetch_sub_explicit(&outbox->unfollowed, 1, memory_order_relaxed);
    connection_unmap(&channel->connection, outbox);
  }
}

static void try_to_open(struct channel *channel, uint64_t now) {
  channel->tend_at = now + TEND_PERIOD;
  if (connection_open(&channel->connection))
    begin_stream(channel, now);
  else if (channel->connection.outbox == NULL)
    channel->state = CHANNEL_CLOSED;
}

// A collector that keeps hanging up at once is refusing us, and each attempt costs a replay.
static void handle_hang_up(struct channel *channel) {
  uint64_t now = sys_now();
  bool was_brief = now - channel->opened_at < channel->retry_delay + SECOND;
  uint64_t longer = min_u64(channel->retry_delay * 2 + TEND_PERIOD, LONGEST_RETRY_DELAY);
  channel->tend_at = was_brief ? channel->opened_at + channel->retry_delay : now;
  channel->retry_delay = was_brief ? longer : 0;
  channel->state = CHANNEL_CLOSED;
  connection_close(&channel->connection);
}

// Sends what the socket will take. Even with nothing to send, this detects a dead collector.
static void flush(struct channel *channel) {
  struct connection *connection = &channel->connection;
  uint64_t batch = min_u64(connection->ring_size / BATCHES_PER_RING, LARGEST_BATCH);
  channel->flush_at = channel->written + (connection->outbox_is_shared ? batch : 0);
  if (!uses_socket(channel) || channel_is_borrowed(channel))
    return;
  long result = owned_socket_is_ours(&connection->socket) ? 0 : -EBADF;
  while (result >= 0) {
    size_t start = channel->sent & (connection->ring_size - 1);
    size_t size = min_u64(channel->written - channel->sent, connection->ring_size - start);
    result = SYS(sendto, connection->socket.number, channel_ring(channel) + start, size,
                 MSG_NOSIGNAL | MSG_DONTWAIT);
    if (result >= 0 && (channel->sent += (uint64_t)result) == channel->written)
      return;
  }
  if (result == -EAGAIN || result == -EINTR || result == -ENOBUFS || result == -ENOMEM)
    return;
  if (result == -EPIPE || result == -ECONNRESET || !connection->outbox_is_shared)
    handle_hang_up(channel);
  else // taken or forbidden: the outbox carries on alone
    owned_socket_close(&connection->socket);
}

// The offset before which the ring may be overwritten.
static uint64_t delivered(const struct channel *channel) {
  if (!channel->connection.outbox_is_shared)
    return channel->sent;
  // Pairs with the collector's release, which follows its copying those bytes out.
  uint64_t done = atomic_load_explicit(&channel->connection.outbox->consumed, memory_order_acquire);
  return min_u64(done, uses_socket(channel) ? channel->sent : channel->written);
}

static void nap(struct channel *channel, uint64_t seen_delivered, uint64_t length) {
  struct wire_outbox *outbox = channel->connection.outbox;
  if (!channel->connection.outbox_is_shared) {
    struct pollfd socket = {.fd = channel->connection.socket.number, .events = POLLOUT};
    struct timespec limit = {0, (long)length};
    SYS(ppoll, &socket, 1, &limit);
    return;
  }
  // The collector stores `consumed` and then looks at `waiting`, with the same fence between.
  atomic_store_explicit(&outbox->waiting, 1, memory_order_relaxed);
  atomic_thread_fence(memory_order_seq_cst);
  if (delivered(channel) == seen_delivered)
    sys_wait(&outbox->waiting, 1, length);
}

void channel_fall_behind(struct channel *channel) {
  if (channel->state != CHANNEL_STREAMING)
    return;
  channel->state = CHANNEL_BEHIND;
  atomic_store_explicit(&channel->connection.outbox->behind, 1, memory_order_relaxed);
}

uint64_t channel_allowance(const struct channel *channel, uint64_t now) {
  if (channel->always_waits)
    return UINT64_MAX / 2;
  return min_u64((now - min_u64(now, channel->earned_until)) / RUNNING_PER_WAITING, PATIENCE);
}

// Deducts a sleep from the allowance. A long one is capped: the host may have been stopped in it.
static void pay_for_nap(struct channel *channel, uint64_t start) {
  uint64_t saved_since = start - min_u64(start, PATIENCE * RUNNING_PER_WAITING);
  channel->earned_until = max_u64(channel->earned_until, saved_since) +
                          min_u64(sys_now() - start, 2 * NAP) * RUNNING_PER_WAITING;
}

// Waits while the collector makes progress and the allowance lasts, but not past `until`.
static bool wait_for_room(struct channel *channel, size_t size, uint64_t until) {
  uint64_t deadline = 0;
  for (uint64_t done = delivered(channel);; done = delivered(channel)) {
    bool progressed = done + channel->connection.ring_size != channel->room_until;
    channel->room_until = done + channel->connection.ring_size;
    if (channel->written + size <= channel->room_until)
      return true;
    uint64_t now = sys_now();
    if (progressed || deadline == 0)
      deadline = min_u64(now + PATIENCE, until);
    uint64_t allowance = channel_allowance(channel, now);
    bool is_silent = channel->connection.outbox_is_shared && now > last_alive(channel) + SILENCE;
    if (now >= deadline || allowance < SHORTEST_NAP || is_silent)
      return false;
    flush(channel);
    if (channel->state == CHANNEL_CLOSED)
      return false;
    nap(channel, done, min_u64(allowance, NAP));
    pay_for_nap(channel, now);
  }
}

static bool wait_or_fall_behind(struct channel *channel, size_t size) {
  bool has_room = wait_for_room(channel, size, UINT64_MAX);
  if (!has_room)
    channel_fall_behind(channel);
  return has_room;
}

bool channel_has_room(struct channel *channel, uint64_t until) {
  if (channel->state != CHANNEL_STREAMING)
    return false;
  bool has_room = wait_for_room(channel, channel->connection.ring_size / 4, until);
  if (!has_room && until != 0 && channel->always_waits) // or each later step would wait again
    channel_fall_behind(channel);
  return has_room;
}

bool channel_write(struct channel *channel, const struct wire_header *record) {
  size_t size = record->size, ring_size = channel->connection.ring_size;
  if (channel->state != CHANNEL_STREAMING ||
      (channel->written + size > channel->room_until && !wait_or_fall_behind(channel, size)))
    return false;
  size_t start = channel->written & (ring_size - 1), first = min_u64(size, ring_size - start);
  memcpy(channel_ring(channel) + start, record, first);
  if (first < size)
    memcpy(channel_ring(channel), (const char *)record + first, size - first);
  channel_publish(channel, size);
  if (channel->written >= channel->flush_at)
    flush(channel);
  // Nobody could read a private ring once the process has ended, so nothing may linger there.
  if (!channel->connection.outbox_is_shared && channel->sent < channel->written &&
      channel->state == CHANNEL_STREAMING && !channel_is_borrowed(channel))
    wait_or_fall_behind(channel, ring_size);
  return true;
}

void channel_end_replay(struct channel *channel) {
  // The next replay waits as long as this one took, so that a slow collector can catch up.
  uint64_t now = sys_now();
  channel->resume_at = now + min_u64(now - channel->replay_began, LONGEST_RETRY_DELAY);
  channel->replay_began = 0;
  // Pairs with the collector's acquire: once it sees 0, `written` covers the replay.
  if (channel->state == CHANNEL_STREAMING)
    atomic_store_explicit(&channel->connection.outbox->behind, 0, memory_order_release);
}

void channel_count_skipped(struct channel *channel) {
  channel->skipped++;
  if (channel->state == CHANNEL_BEHIND)
    atomic_store_explicit(&channel->connection.outbox->skipped, channel->skipped,
                          memory_order_relaxed);
}

static void look_after_connection(struct channel *channel, uint64_t now) {
  channel->tend_at = now + TEND_PERIOD;
  if (channel->state != CHANNEL_CLOSED)
    flush(channel);
  if (channel->confined)
    return;
  // Without a socket, only the collector's silence can tell us that it has gone.
  bool wants_collector = channel->state == CHANNEL_CLOSED
                             ? channel->tend_at <= now + TEND_PERIOD
                             : !uses_socket(channel) && now > last_alive(channel) + SILENCE / 4;
  if (wants_collector && !channel_is_borrowed(channel))
    try_to_open(channel, now);
}

static bool has_caught_up(struct channel *channel) {
  const struct wire_outbox *outbox = channel->connection.outbox;
  if (!channel->connection.outbox_is_shared)
    return channel->sent == channel->written;
  return atomic_load_explicit(&outbox->consumed, memory_order_relaxed) == channel->written;
}

bool channel_tend(struct channel *channel, uint64_t now) {
  if (now >= channel->tend_at)
    look_after_connection(channel, now);
  if (channel->state == CHANNEL_BEHIND && now >= channel->resume_at && has_caught_up(channel)) {
    channel->last_alive = now;
    channel->state = CHANNEL_READY;
  }
  if (channel->state != CHANNEL_READY)
    return false;
  channel->state = CHANNEL_STREAMING;
  if (channel->replay_began == 0)
    channel->replay_began = now;
  return true;
}

void channel_open(struct channel *channel, uint64_t now) {
  if (channel->confined)
    channel->startup_seccomp = (int)SYS(prctl, PR_GET_SECCOMP);
  channel->connection.is_only_thread = true;
  try_to_open(channel, now);
  channel->connection.is_only_thread = false;
}

bool channel_open_once(struct channel *channel, const struct sockaddr_un *address,
                       struct owned_socket *far_end, uint64_t now) {
  struct connection *connection = &channel->connection;
  struct sockaddr_un own = connection->address;
  channel_close(channel);
  connection->address = *address;
  bool opened = address->sun_path[0] != '\0' ? connection_open(connection)
                                             : connection_open_as_pair(connection, far_end);
  connection->address = own;
  if (opened)
    begin_stream(channel, now);
  return opened;
}

bool channel_has_collector(struct channel *channel, uint64_t now) {
  look_after_connection(channel, now);
  return channel->state != CHANNEL_CLOSED &&
         (uses_socket(channel) || now < last_alive(channel) + SILENCE);
}

void channel_close(struct channel *channel) {
  channel->state = CHANNEL_CLOSED;
  connection_close(&channel->connection);
  owned_socket_close(&channel->connection.door);
  owned_socket_close(&channel->connection.unconnected);
}

void channel_open_in_child(struct channel *channel, uint64_t now) {
  struct connection *connection = &channel->connection;
  uint64_t parents_last_alive = connection->outbox != NULL ? last_alive(channel) : now;
  // A child that cannot connect counts itself in the outbox of the nearest ancestor that did.
  if (connection->outbox != NULL && connection->outbox_is_shared) {
    channel->told_unfollowed = connection->outbox;
    connection->outbox = NULL;
  }
  struct wire_outbox *ancestors = channel->told_unfollowed;
  channel->told_unfollowed = NULL;
  channel->state = CHANNEL_CLOSED;
  channel->skipped = channel->retry_delay = 0;

  // A filter that the host has installed since it started may kill us for any of the calls below.
  if (!channel->confined || SYS(prctl, PR_GET_SECCOMP) == channel->startup_seccomp) {
    connection->hello.pid = (int32_t)SYS(getpid);
    connection_close(connection);
    owned_socket_close(&connection->unconnected);
    connection->is_only_thread = true;
    if (connection_open_through_door(connection)) {
      begin_stream(channel, now);
      channel->last_alive = parents_last_alive;
    } else {
      try_to_open(channel, now);
    }
    connection->is_only_thread = false;
  }
  if (channel->state != CHANNEL_CLOSED) {
    connection_unmap(connection, ancestors);
  } else if (ancestors != NULL) {
    atomic_fetch_add_explicit(&ancestors->unfollowed, 1, memory_order_relaxed);
    channel->told_unfollowed = ancestors;
  }
}

void channel_note_exit(struct channel *channel, uint64_t now) {
  // While a collector is connected, exit makes no system call that a seccomp filter might forbid.
  if (channel->state != CHANNEL_STREAMING)
    channel->tend_at = channel->resume_at = 0;
  else if (channel->connection.outbox_is_shared && now < last_alive(channel) + SILENCE / 4)
    channel->tend_at = now + TEND_PERIOD;
  if (channel->state != CHANNEL_CLOSED)
    atomic_store_explicit(&channel->connection.outbox->exit_time, now, memory_order_relaxed);
}

void channel_note_exec(struct channel *channel, enum wire_exec exec) {
  if (channel->state == CHANNEL_CLOSED)
    return;
  struct wire_outbox *outbox = channel->connection.outbox;
  atomic_store_explicit(&outbox->in_exec, exec, memory_order_relaxed);
  if (exec != WIRE_EXEC_NONE) // a vfork child may have called exit
    atomic_store_explicit(&outbox->exit_time, 0, memory_order_relaxed);
}
