#include "src/ingest/stream_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/ingest/host_clock.h"
#include "src/ingest/records.h"

enum { INBOX_SLACK = 1 << 10, LARGEST_INBOX = 64 << 10, READS_PER_ROUND = 16 };

// A file that could shrink, or that is not plain shared memory, could raise SIGBUS in us.
static bool map_outbox(struct stream_reader *reader, int fd) {
  struct stat status;
  struct statfs system;
  int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) != 0 ||
      system.f_type != TMPFS_MAGIC || fstat(fd, &status) != 0)
    return false;
  size_t ring = (size_t)status.st_size - WIRE_RING_OFFSET;
  if (ring < WIRE_MAX_RECORD || ring > WIRE_MAX_RING || (ring & (ring - 1)) != 0)
    return false;
  void *memory = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED)
    return false;
  reader->outbox = memory;
  reader->ring_size = ring;
  return true;
}

static void on_socket_ready(struct watcher *watcher) {
  OWNER_OF(watcher, struct stream_reader, socket)->socket_is_ready = true;
}

void stream_reader_open(struct stream_reader *reader, struct loop *loop, int socket, int outbox,
                        size_t unread_hello) {
  *reader = (struct stream_reader){
      .loop = loop, .socket_is_ready = true, .socket_offset = -(int64_t)unread_hello};
  if (!loop_watch_urgent(loop, &reader->socket, socket, on_socket_ready))
    reader->problem = "came when the collector could watch no more sockets";
  if (outbox >= 0) {
    if (!map_outbox(reader, outbox))
      reader->problem = "sent an outbox that is not a sealed memfd of a size within the limits";
    close(outbox);
  }
}

void stream_reader_close(struct stream_reader *reader) {
  loop_close(reader->loop, &reader->socket);
  if (reader->outbox != NULL)
    munmap(reader->outbox, WIRE_RING_OFFSET + reader->ring_size);
  free(reader->inbox);
  reader->outbox = NULL;
  reader->inbox = NULL;
}

static uint64_t count_losses(const struct wire_outbox *outbox) {
  return atomic_load_explicit(&outbox->skipped, memory_order_relaxed) +
         atomic_load_explicit(&outbox->lost, memory_order_relaxed) +
         atomic_load_explicit(&outbox->unfollowed, memory_order_relaxed) +
         atomic_load_explicit(&outbox->behind, memory_order_relaxed);
}

static void show_life(struct stream_reader *reader, uint64_t now) {
  atomic_store_explicit(&reader->outbox->alive_at, now + (uint64_t)reader->clock_offset,
                        memory_order_relaxed);
}

bool stream_reader_is_quiet(struct stream_reader *reader, uint64_t now) {
  const struct wire_outbox *outbox = reader->outbox;
  if (outbox == NULL || reader->socket.fd < 0 || reader->socket_is_ready || reader->is_behind ||
      reader->start != reader->end || reader->problem != NULL)
    return false;
  show_life(reader, now);
  return atomic_load_explicit(&outbox->written, memory_order_relaxed) == reader->received &&
         count_losses(outbox) == reader->losses;
}

uint64_t stream_reader_begin_round(struct stream_reader *reader, uint64_t now) {
  struct wire_outbox *outbox = reader->outbox;
  reader->reads_left = READS_PER_ROUND;
  if (outbox == NULL)
    return 0;
  show_life(reader, now);
  reader->losses = count_losses(outbox);
  // These pair with the releases in channel_end_replay and channel_write.
  reader->is_behind = atomic_load_explicit(&outbox->behind, memory_order_acquire) != 0;
  reader->target = atomic_load_explicit(&outbox->written, memory_order_acquire);
  if (reader->target - reader->received <= reader->ring_size)
    return reader->target - reader->received;
  reader->problem = "overwrote its outbox";
  return 0;
}

static void give_room_back(struct stream_reader *reader) {
  struct wire_outbox *outbox = reader->outbox;
  // Pairs with the host's acquire; the fence pairs with the one before the host sleeps.
  atomic_store_explicit(&outbox->consumed, reader->received, memory_order_release);
  atomic_thread_fence(memory_order_seq_cst);
  if (atomic_load_explicit(&outbox->waiting, memory_order_relaxed) != 0) {
    atomic_store_explicit(&outbox->waiting, 0, memory_order_relaxed);
    syscall(SYS_futex, &outbox->waiting, FUTEX_WAKE, 1);
  }
}

static void read_socket(struct stream_reader *reader) {
  char *space = reader->inbox + reader->end;
  size_t room = reader->inbox_size - reader->end;
  ssize_t got = recv(reader->socket.fd, space, room, MSG_DONTWAIT);
  reader->reads_left--;
  if (got <= 0) {
    reader->socket_is_ready = got < 0 && errno == EINTR;
    if (got == 0 || (errno != EAGAIN && errno != EINTR))
      loop_close(reader->loop, &reader->socket);
    return;
  }
  size_t known = min_u64(reader->received - (uint64_t)reader->socket_offset, (uint64_t)got);
  size_t fresh = (size_t)got - known;
  if (known > 0)
    memmove(space, space + known, fresh);
  reader->socket_offset += got;
  reader->end += fresh;
  reader->received += fresh;
}

static void read_outbox(struct stream_reader *reader) {
  size_t position = reader->received & (reader->ring_size - 1);
  size_t size =
      min_u64(min_u64(reader->target - reader->received, reader->inbox_size - reader->end),
              reader->ring_size - position);
  memcpy(reader->inbox + reader->end, (char *)reader->outbox + WIRE_RING_OFFSET + position, size);
  reader->end += size;
  reader->received += size;
  // The host cannot reuse these bytes until it has also sent them. If the socket were left unread
  // for the whole of a long round, it would see no progress and give up on us.
  if (reader->received < reader->target) {
    reader->socket_is_ready = true;
    reader->reads_left = (int)max_u64((uint64_t)reader->reads_left, 1);
  }
}

// Hundreds of hosts have an inbox at once in a round, so each is only as large as what is waiting.
static void make_room(struct stream_reader *reader) {
  size_t unread = reader->end - reader->start;
  uint64_t waiting = max_u64(reader->target, reader->received) - (uint64_t)reader->socket_offset;
  size_t size = reader->outbox == NULL ? LARGEST_INBOX
                                       : min_u64(unread + waiting + INBOX_SLACK, LARGEST_INBOX);
  if (reader->inbox == NULL || size > reader->inbox_size)
    reader->inbox = must_resize(reader->inbox, reader->inbox_size = size, 1);
  memmove(reader->inbox, reader->inbox + reader->start, unread);
  reader->start = 0;
  reader->end = unread;
}

// Returns false when the round has no more. An idle host holds no inbox.
static bool refill(struct stream_reader *reader) {
  bool from_socket = reader->socket_is_ready && reader->socket.fd >= 0 && reader->reads_left > 0;
  if (!from_socket && reader->received >= reader->target) {
    if (reader->start == reader->end) {
      free(reader->inbox);
      reader->inbox = NULL;
    }
    return false;
  }
  make_room(reader);
  (from_socket ? read_socket : read_outbox)(reader);
  if (reader->outbox != NULL)
    give_room_back(reader);
  return true;
}

static struct wire_header *on_our_clock(struct stream_reader *reader, struct wire_header *record) {
  if (reader->clock_offset != 0 && !reader->is_converted)
    record_convert_time(record, reader->clock_offset);
  reader->is_converted = true;
  return record;
}

const struct wire_header *stream_reader_peek(struct stream_reader *reader) {
  while (reader->problem == NULL) {
    if (reader->end - reader->start >= sizeof(struct wire_header)) {
      struct wire_header *record = (void *)(reader->inbox + reader->start);
      reader->problem = record_check_header(record);
      if (reader->problem != NULL)
        break;
      if (record->size <= reader->end - reader->start)
        return on_our_clock(reader, record);
    }
    if (!refill(reader))
      break;
  }
  return NULL;
}
