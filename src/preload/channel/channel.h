// The ordered stream of records to the collector. Safe inside malloc; the caller holds the
// tracker's lock. When the collector is absent or stops reading, records are left out at no cost.
// Later channel_tend asks for a replay, in which all that is live is sent again.
#ifndef PRELOAD_CHANNEL_CHANNEL_H
#define PRELOAD_CHANNEL_CHANNEL_H

#include <string.h>

#include "src/preload/channel/connection.h"

enum channel_state {
  CHANNEL_CLOSED,
  CHANNEL_READY, // open, and waiting for the replay that starts a stream
  CHANNEL_STREAMING,
  CHANNEL_BEHIND, // open, but the collector has stopped reading
};

// With `confined` and the connection's settings set, and the rest zero, this is a closed channel.
struct channel {
  struct connection connection;
  bool confined;     // the outbox alone carries the stream, and only futex is called
  bool always_waits; // for a collector that makes progress, however much time that takes
  uint32_t streams;  // how many have been opened
  enum channel_state state;
  uint64_t written, sent, room_until; // stream offsets
  uint64_t flush_at;                  // the offset at which the next batch is full
  uint64_t tend_at;                   // the time of the next flush or attempt to connect
  uint64_t opened_at, retry_delay;
  uint64_t last_alive;   // the collector's latest sign of life that we know of
  uint64_t earned_until; // the allowance for waiting counts from this time
  uint64_t replay_began, resume_at;
  uint64_t skipped;
  struct wire_outbox *told_unfollowed; // an ancestor's, which counts us as unconnected
  int startup_seccomp;
};

// Tries to connect, at the start of the process.
void channel_open(struct channel *channel, uint64_t now);

// Connects to a collector that is not the one of the settings: at `address`, or if its path is
// empty through a new socket pair, of which `far_end` then is the collector's end.
bool channel_open_once(struct channel *channel, const struct sockaddr_un *address,
                       struct owned_socket *far_end, uint64_t now);

// Whether a collector is connected at this moment.
bool channel_has_collector(struct channel *channel, uint64_t now);

// Gives up all descriptors and the outbox.
void channel_close(struct channel *channel);

// Leaves the parent's stream and tries to connect, with the hello already brought up to date.
void channel_open_in_child(struct channel *channel, uint64_t now);

// Call before each event. Returns true if the caller must now begin or resume a replay.
bool channel_tend(struct channel *channel, uint64_t now);

// True if channel_tend would do nothing.
static inline bool channel_is_steady(const struct channel *channel, uint64_t now) {
  return now < channel->tend_at && channel->state == CHANNEL_STREAMING;
}

void channel_end_replay(struct channel *channel);

// Returns false if the record was left out.
bool channel_write(struct channel *channel, const struct wire_header *record);

static inline char *channel_ring(const struct channel *channel) {
  return (char *)channel->connection.outbox + WIRE_RING_OFFSET;
}

// Lets the collector read `size` more bytes of the ring.
static inline void channel_publish(struct channel *channel, size_t size) {
  channel->written += size;
  // Pairs with the collector's acquire, which comes before it reads the ring.
  atomic_store_explicit(&channel->connection.outbox->written, channel->written,
                        memory_order_release);
}

// Like channel_write, for the frequent records. With a constant `size` the usual case, which needs
// no wait, wrap or flush, is a few moves.
static inline bool channel_write_small(struct channel *channel, const void *record, size_t size) {
  size_t ring_size = channel->connection.ring_size, start = channel->written & (ring_size - 1);
  uint64_t end = channel->written + size;
  if (UNLIKELY(channel->state != CHANNEL_STREAMING || !channel->connection.outbox_is_shared ||
               end > channel->room_until || end >= channel->flush_at || start + size > ring_size))
    return channel_write(channel, record);
  memcpy(channel_ring(channel) + start, record, size);
  channel_publish(channel, size);
  return true;
}

// How long the host may still be held up for the collector's sake.
uint64_t channel_allowance(const struct channel *channel, uint64_t now);

// Whether a replay may go on, and still leave room for new events. May wait up to the time `until`.
bool channel_has_room(struct channel *channel, uint64_t until);

// Leaves records out until the collector has caught up.
void channel_fall_behind(struct channel *channel);

// Counts an event that was left out.
void channel_count_skipped(struct channel *channel);

// Tells the collector that the process is exiting. If the stream is interrupted, the next
// channel_tend tries to resume it at once.
void channel_note_exit(struct channel *channel, uint64_t now);

// Tells the collector that an exec is beginning, or has failed.
void channel_note_exec(struct channel *channel, enum wire_exec exec);

// True in a vfork child, which shares our memory but not our descriptors, and so must not judge or
// change them; and in any other child until channel_open_in_child. Needs no lock.
bool channel_is_borrowed(const struct channel *channel);

#endif
