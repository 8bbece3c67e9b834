// A running collector: what `run` and `collect` share. One thread calls these and drains events.
#ifndef TOOLS_COLLECTOR_H
#define TOOLS_COLLECTOR_H

#include "src/ingest/listener.h"
#include "src/ingest/socket_path.h"
#include "src/outputs/checkpoints.h"
#include "src/outputs/control_socket.h"
#include "src/outputs/jit_poller.h"
#include "src/outputs/output_folder.h"
#include "src/outputs/unprofiled_scan.h"
#include "tools/collector_outputs.h"

struct collector_options {
  const char *socket; // NULL for a new one
  struct access_policy access;
  ARRAY(const char *) debug_dirs;
  uint64_t memory_per_process;
  struct output_options outputs;
};

struct collector {
  struct loop loop;
  struct socket_path place;
  struct output_folder folder; // opened by the caller, before collector_start
  struct binary_store *binaries;
  struct heap *heap;
  struct host_set hosts;
  struct client_set clients;
  struct listener listener;
  struct worker *worker, *title_worker;
  struct jit_poller jit_poller;
  struct unprofiled_scan scan; // started by the caller, if it has descendants to follow
  struct checkpoints checkpoints;
  struct outputs outputs;
  int socket; // until the listener takes it over
  uint64_t next_tick, next_tidying;
  bool awaits_downloads; // set by the caller before collector_finish, unless it was told to stop
};

// Claims the socket, and does nothing else that a child of fork would notice. Says why if it fails.
bool collector_listen(struct collector *collector, const struct collector_options *options);

// `options` must outlast the collector. Says why if it fails.
bool collector_start(struct collector *collector, struct collector_options *options);

// Waits a moment at most, and does all that is due.
void collector_round(struct collector *collector);

// Whether any profiled process is still running.
bool collector_is_busy(const struct collector *collector);

// Takes the last events, hangs up, and writes both profiles and the recording, which the caller
// then frees. Returns false, having said why, if any could not be written.
bool collector_finish(struct collector *collector, struct recording **recording);

// Works at any stage after collector_listen.
void collector_close(struct collector *collector);

#endif
