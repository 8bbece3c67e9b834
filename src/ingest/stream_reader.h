// Reads one host's stream, taking each byte from the socket or the outbox, whichever has it first.
// Records are copied out of the outbox before they are looked at, since the host can write there.
#ifndef INGEST_STREAM_READER_H
#define INGEST_STREAM_READER_H

#include "include/heapprof_wire.h"
#include "src/base/loop.h"

struct stream_reader {
  struct loop *loop;
  struct watcher socket;
  bool socket_is_ready;
  int reads_left;        // in this round, so that no host can keep the others waiting
  int64_t socket_offset; // negative within fields that a later version adds to the hello

  struct wire_outbox *outbox; // NULL if the host has none
  size_t ring_size;
  uint64_t target; // how much had been written when the round began
  uint64_t losses; // the sum of the outbox's loss counters when the round began
  bool is_behind;  // the host was skipping events when the round began

  int64_t clock_offset; // set by the owner; taken off the times in records
  bool is_converted;    // the record at `start` has had it taken off

  uint64_t received;
  char *inbox; // holds the bytes from `start` to `end`, which come just before `received`
  size_t inbox_size;
  size_t start, end;
  size_t previewed;    // bytes from `start` on
  const char *problem; // completes "the process ..."; once set, nothing more is read
};

// Takes over both descriptors; `outbox` may be -1. Sets `problem` if it fails.
void stream_reader_open(struct stream_reader *reader, struct loop *loop, int socket, int outbox,
                        size_t unread_hello);
void stream_reader_close(struct stream_reader *reader);

// Notes how much there is to read, and tells the host that the collector is alive.
// Returns the bytes waiting in the outbox.
uint64_t stream_reader_begin_round(struct stream_reader *reader, uint64_t now);

// Whether nothing at all has happened since the last round began. Tells the host that the collector
// is alive all the same.
bool stream_reader_is_quiet(struct stream_reader *reader, uint64_t now);

// The next whole record of this round, with a good header, or NULL.
const struct wire_header *stream_reader_peek(struct stream_reader *reader);

// For prefetching: returns each of the next few records once, and then NULL. They are whole, but
// their headers have not been checked.
static inline const struct wire_header *stream_reader_preview(struct stream_reader *reader) {
  enum { DISTANCE = 384 };
  size_t at = reader->start + reader->previewed;
  if (reader->previewed >= DISTANCE || reader->end - at < sizeof(struct wire_header))
    return NULL;
  const struct wire_header *record = (const void *)(reader->inbox + at);
  if (record->size == 0 || record->size % WIRE_ALIGNMENT != 0 || record->size > reader->end - at)
    return NULL;
  reader->previewed += record->size;
  return record;
}

static inline void stream_reader_skip(struct stream_reader *reader,
                                      const struct wire_header *record) {
  reader->start += record->size;
  reader->is_converted = false;
  reader->previewed -= min_u64(record->size, reader->previewed);
}

#endif
