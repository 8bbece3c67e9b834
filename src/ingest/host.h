// The collector's link to one running process image, and its watch on how that image ends.
#ifndef INGEST_HOST_H
#define INGEST_HOST_H

#include "src/heap/heap.h"
#include "src/ingest/stream_reader.h"

struct host {
  struct process *process;
  struct stream_reader reader;
  struct watcher pidfd;
  enum process_state fate; // takes effect once the stream has been read to its end
  uint64_t end_time;       // the best guess at when, for ordering among other hosts' events
  bool has_had_round, came_dead;
  uint64_t visit_at; // from then on it is included in a round even if it has sent nothing
  uint64_t check_at, check_delay, measure_at;
};

// Takes over `pidfd`, which may be -1. The caller then opens the reader.
struct host *host_new(struct process *process, struct loop *loop, int pidfd);
void host_free(struct host *host);

// Whether the host has begun an exec that has not failed.
bool host_is_in_exec(const struct host *host);

// Polls, with back-off, for an exec or exit that no descriptor reports.
void host_check(struct host *host, uint64_t now);

// Whether /proc shows this image's memory, as far as is known.
bool host_memory_is_its_own(const struct host *host);

// Returns the bytes waiting in the outbox. `previous_round` is when the image was last seen alive,
// and `polled` is a time after every death that is known so far.
uint64_t host_begin_round(struct host *host, uint64_t now, uint64_t previous_round,
                          uint64_t polled);

// When the host's next step happened: a record, or its end. False if the round that began at `now`
// has no more.
bool host_next_time(struct host *host, uint64_t now, uint64_t *time);

// Takes every step up to `time`, but at least one. Afterwards the process may have ended.
void host_advance(struct host *host, uint64_t time, uint64_t now);

// Copies the outbox's counts of lost events into `host->process`.
void host_note_losses(struct host *host);

#endif
