#include "tools/collector.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/outputs/heap_job.h"
#include "src/outputs/requests.h"
#include "src/outputs/retirement.h"
#include "src/symbols/binaries.h"

#define TICK (100 * MILLISECOND)
#define TIDYING_PAUSE (20 * MILLISECOND)

// Each round looks at every host, so with many of them rounds are spaced out.
enum { HOSTS_WITHOUT_PAUSE = 32, PAUSE_MICROSECONDS_PER_HOST = 10, LONGEST_PAUSE = 5000 };

// Enough to take in a full backlog of connections.
enum { MOST_LAST_ROUNDS = 64 };

bool collector_listen(struct collector *collector, const struct collector_options *options) {
  *collector = (struct collector){.loop.epoll = -1};
  collector->socket =
      socket_path_listen(&collector->place, options->socket, access_is_shared(&options->access));
  return collector->socket >= 0;
}

static void allow_all_descriptors(void) {
  struct rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

// Left to itself, glibc learns to keep the large arrays that each profile needs for a moment.
static void return_large_blocks_at_once(void) {
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static void on_client(struct listener *listener, int socket, const struct credentials *credentials,
                      bool admitted) {
  client_set_add(&OWNER_OF(listener, struct collector, listener)->clients, socket, credentials,
                 admitted);
}

bool collector_start(struct collector *collector, struct collector_options *options) {
  allow_all_descriptors();
  return_large_blocks_at_once();
  if (!loop_open(&collector->loop) ||
      (collector->worker = worker_start(&collector->loop)) == NULL ||
      (collector->hosts.rss_watch.worker = worker_start(&collector->loop)) == NULL ||
      (collector->title_worker = worker_start(&collector->loop)) == NULL) {
    say("cannot start the collector: %s.\nRaise the limits on threads and open files (ulimit).",
        strerror(errno));
    return false;
  }
  ARRAY_ADD(options->debug_dirs, NULL);
  collector->binaries = binary_store_new(options->debug_dirs.items);
  collector->heap = heap_new(options->memory_per_process);
  collector->heap->binaries = collector->binaries;
  collector->heap->retired = retired_processes_new();
  collector->hosts.loop = &collector->loop;
  collector->hosts.heap = collector->heap;
  collector->clients.loop = &collector->loop;
  collector->listener = (struct listener){.loop = &collector->loop,
                                          .policy = &options->access,
                                          .hosts = &collector->hosts,
                                          .on_client = on_client};
  int socket = collector->socket;
  collector->socket = -1;
  if (listener_open(&collector->listener, socket))
    return outputs_start(&collector->outputs, &options->outputs, collector->heap, collector->worker,
                         &collector->folder);
  say("cannot watch the socket: %s.\nRaise fs.epoll.max_user_watches.", strerror(errno));
  return false;
}

static void take_events(struct collector *collector, int timeout_milliseconds) {
  loop_dispatch(&collector->loop, timeout_milliseconds);
  listener_tidy(&collector->listener, clock_now());
  host_set_drain(&collector->hosts);
  // After draining, so that an answer covers all that happened before its request.
  for (struct client *client; (client = client_set_next_waiting(&collector->clients)) != NULL;)
    request_serve(
        &(struct request_sources){collector->heap, collector->worker, collector->title_worker},
        client);
  client_set_tidy(&collector->clients, clock_now());
  outputs_round(&collector->outputs, collector->hosts.previous_round);
}

void collector_round(struct collector *collector) {
  size_t hosts = collector->hosts.hosts.count;
  if (hosts > HOSTS_WITHOUT_PAUSE && !collector->hosts.is_pressed)
    usleep(min_u64(hosts * PAUSE_MICROSECONDS_PER_HOST, LONGEST_PAUSE));
  take_events(collector, host_set_patience(&collector->hosts));
  uint64_t now = clock_now();
  if (now >= collector->next_tick) {
    collector->next_tick = now + TICK;
    jit_poller_tick(&collector->jit_poller, collector->heap, collector->worker);
    checkpoints_tick(&collector->checkpoints, collector->heap, collector->worker,
                     &collector->folder);
    unprofiled_scan_tick(&collector->scan, collector->worker);
  }
  // Not by the tick, at which a copy may always be under way.
  if (now >= collector->next_tidying && collector->heap->pins == 0) {
    collector->next_tidying = now + TIDYING_PAUSE;
    heap_tidy(collector->heap, now);
    retirement_round(collector->heap, collector->worker, now);
  }
}

bool collector_is_busy(const struct collector *collector) {
  return host_set_is_busy(&collector->hosts) || listener_is_busy(&collector->listener);
}

static void hang_up(struct collector *collector) {
  socket_path_remove(&collector->place);
  descriptor_close(&collector->socket);
  if (collector->listener.loop != NULL)
    listener_close(&collector->listener);
  collector->listener.loop = NULL;
  host_set_close(&collector->hosts);
  if (collector->outputs.flight != NULL)
    flight_finish(collector->outputs.flight);
  if (collector->title_worker != NULL && worker_catch_up(collector->title_worker))
    worker_stop(collector->title_worker);
  collector->title_worker = NULL;
  if (collector->worker != NULL)
    worker_stop(collector->worker);
  collector->worker = NULL;
}

bool collector_finish(struct collector *collector, struct recording **recording) {
  collector->clients.is_ending = true;
  // A process that has come and gone takes a round to be seen, and its children one more.
  for (int round = 0, quiet = 0; round < MOST_LAST_ROUNDS && quiet < 3; round++) {
    uint64_t seen = collector->heap->images_seen;
    take_events(collector, 0);
    quiet = collector->heap->images_seen == seen ? quiet + 1 : 0;
  }
  hang_up(collector);
  if (collector->awaits_downloads)
    binary_store_await_downloads(collector->binaries);
  worker_catch_up(binary_store_opener(collector->binaries));
  *recording = heap_record_now(collector->heap, &(struct heap_filter){.is_final = true});
  output_folder_restore(&collector->folder);
  return output_folder_save(&collector->folder, *recording);
}

void collector_close(struct collector *collector) {
  hang_up(collector);
  outputs_stop(&collector->outputs);
  unprofiled_scan_close(&collector->scan);
  client_set_close(&collector->clients);
  if (collector->heap != NULL) {
    retired_processes_free(collector->heap->retired);
    heap_free(collector->heap);
    binary_store_free(collector->binaries);
  }
  descriptor_close(&collector->loop.epoll);
  output_folder_close(&collector->folder);
}
