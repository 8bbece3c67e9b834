// All connected hosts. Follows each process through exec, and applies everyone's events in the
// order of their times, so that the peak of the total is one that really happened.
#ifndef INGEST_HOST_SET_H
#define INGEST_HOST_SET_H

#include "src/ingest/access.h"
#include "src/ingest/host.h"
#include "src/ingest/rss_watch.h"

struct host_step {
  uint64_t time;
  struct host *host;
};

// A process that has called exec, and whose next image may still connect.
struct awaited_process {
  pid_t pid;
  uint64_t deadline;
};

// Empty once `loop` and `heap` are set.
struct host_set {
  struct loop *loop;
  struct heap *heap;
  ARRAY(struct host *) hosts;
  ARRAY(struct host *) active; // those that take part in the current round
  struct map by_process;
  struct rss_watch rss_watch;
  ARRAY(struct awaited_process) awaited;
  ARRAY(struct host_step) queue; // a binary heap, during a round
  uint64_t previous_round, polled_until;
  int64_t latest_clock_offset;
  bool is_pressed; // the last round saw an outbox filling up or a host ending, so do not sleep
  bool has_socketless;
};

// `hello` has been checked, and `peer` admitted. Takes over both descriptors; `outbox` may be -1.
void host_set_add(struct host_set *set, const struct wire_hello *hello, const struct peer *peer,
                  int socket, int outbox);

// NULL once the process has ended.
struct host *host_set_find(const struct host_set *set, const struct process *process);

// Applies all that hosts had written when it was called, and nothing later. It dispatches the loop,
// so do not call it from a watcher's callback.
void host_set_drain(struct host_set *set);

// How long the collector may sleep, in milliseconds, if no descriptor wakes it.
int host_set_patience(const struct host_set *set);

// Whether any process is running, or may be about to connect.
bool host_set_is_busy(const struct host_set *set);

// Hangs up on every host. Their processes stay in the heap as running.
void host_set_close(struct host_set *set);

#endif
