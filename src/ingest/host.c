#include "src/ingest/host.h"

#include <poll.h>

#include "src/base/clock.h"
#include "src/ingest/host_clock.h"
#include "src/ingest/records.h"
#include "src/linux/process_probe.h"

#define FIRST_MEASURE_DELAY (20 * MILLISECOND)
#define LONGEST_CHECK_DELAY (500 * MILLISECOND)

bool host_is_in_exec(const struct host *host) {
  const struct wire_outbox *outbox = host->reader.outbox;
  return outbox != NULL && atomic_load_explicit(&outbox->in_exec, memory_order_relaxed);
}

// An exec may be over, and the next program too, before we can look at the process.
static enum process_state fate_of_dead(const struct host *host) {
  return host_is_in_exec(host) ? PROCESS_REPLACED : PROCESS_ENDED;
}

static void on_death(struct watcher *watcher) {
  struct host *host = OWNER_OF(watcher, struct host, pidfd);
  if (host->fate == PROCESS_RUNNING)
    host->fate = fate_of_dead(host);
  host->reader.socket_is_ready = true;
}

struct host *host_new(struct process *process, struct loop *loop, int pidfd) {
  struct host *host = NEW(struct host);
  host->process = process;
  host->measure_at = clock_now() + FIRST_MEASURE_DELAY;
  loop_watch_urgent(loop, &host->pidfd, pidfd, on_death);
  return host;
}

void host_free(struct host *host) {
  loop_close(host->reader.loop, &host->pidfd);
  stream_reader_close(&host->reader);
  free(host);
}

static uint64_t exit_time(const struct host *host) {
  const struct wire_outbox *outbox = host->reader.outbox;
  uint64_t time =
      outbox == NULL ? 0 : atomic_load_explicit(&outbox->exit_time, memory_order_relaxed);
  return from_host_clock(time, host->reader.clock_offset);
}

static bool has_died(const struct host *host) {
  pid_t pid = host->process->identity.pid;
  if (host->pidfd.fd >= 0)
    return poll(&(struct pollfd){.fd = host->pidfd.fd, .events = POLLIN}, 1, 0) > 0;
  return pid == 0 || probe_has_ended(pid); // with no pid, end of file is all that we have
}

// End of file may mean exit, exec, or only that the host has closed our descriptor.
static void look_for_end(struct host *host, uint64_t now) {
  if (host->reader.socket.fd >= 0 || now < host->check_at)
    return;
  host->check_delay = min_u64(host->check_delay * 2 + MILLISECOND, LONGEST_CHECK_DELAY);
  host->check_at = now + host->check_delay;
  pid_t pid = host->process->identity.pid;
  bool looks_replaced =
      pid != 0 && host->reader.outbox != NULL && exit_time(host) == 0 && probe_has_lost_outbox(pid);
  if (looks_replaced || (host_is_in_exec(host) && probe_is_hidden(pid)))
    host->fate = PROCESS_REPLACED;
  else if (has_died(host))
    host->fate = fate_of_dead(host);
}

void host_check(struct host *host, uint64_t now) {
  if (host->fate == PROCESS_RUNNING)
    look_for_end(host, now);
}

// With the socket closed, the memory may already be that of the next image.
bool host_memory_is_its_own(const struct host *host) {
  return host->fate == PROCESS_RUNNING && host->process->identity.pid != 0 &&
         !host_is_in_exec(host) &&
         (host->reader.socket.fd >= 0 || host->check_delay >= LONGEST_CHECK_DELAY);
}

uint64_t host_begin_round(struct host *host, uint64_t now, uint64_t previous_round,
                          uint64_t polled) {
  // The event loop has not polled a new host's pidfd yet. Check it now, or a host that is already
  // dead would seem to overlap the processes that ran after it.
  if (!host->has_had_round && host->process->identity.pid != 0 && has_died(host)) {
    host->came_dead = true;
    if (host->pidfd.fd >= 0)
      on_death(&host->pidfd);
  }
  host->has_had_round = true;
  if (host->fate == PROCESS_ENDED)
    host->end_time = exit_time(host) != 0 ? min_u64(exit_time(host), now)
                     : host->came_dead    ? 0
                                          : previous_round;
  // Of those that end in one round, the ones that called exit came first: a shell or a killed
  // parent leaves no time, but must not seem to have ended together with children it waited for.
  if (host->fate == PROCESS_ENDED && host->process->died_at == 0)
    host->process->died_at = exit_time(host) != 0
                                 ? max_u64(min_u64(exit_time(host), polled - 1), previous_round)
                                 : polled;
  return stream_reader_begin_round(&host->reader, now);
}

static bool is_at_end(const struct host *host) {
  const struct stream_reader *reader = &host->reader;
  bool socket_has_more =
      reader->outbox == NULL && reader->socket.fd >= 0 && reader->socket_is_ready;
  return reader->problem != NULL || (host->fate != PROCESS_RUNNING && !socket_has_more);
}

bool host_next_time(struct host *host, uint64_t now, uint64_t *time) {
  if (host->process->state != PROCESS_RUNNING)
    return false;
  const struct wire_header *record = stream_reader_peek(&host->reader);
  *time = record != NULL ? record_time(host->process, record)
                         : max_u64(host->process->clock, host->end_time);
  if (record == NULL)
    return is_at_end(host);
  // A record later than `now` waits for the next round, as other hosts' earlier records may be
  // unread. One in the future was stamped by another clock, so waiting would not help.
  if (*time <= now || *time > clock_now())
    return true;
  host->reader.is_behind |= host->process->blind.out_of_date; // the record may begin the replay
  return false;
}

void host_note_losses(struct host *host) {
  const struct wire_outbox *outbox = host->reader.outbox;
  struct blind_spots *blind = &host->process->blind;
  blind->without_outbox = outbox == NULL;
  if (outbox == NULL || host->reader.problem != NULL)
    return;
  blind->out_of_date = host->reader.is_behind || host->process->replaying;
  blind->skipped =
      max_u64(blind->skipped, atomic_load_explicit(&outbox->skipped, memory_order_relaxed));
  blind->lost = max_u64(blind->lost, atomic_load_explicit(&outbox->lost, memory_order_relaxed));
  blind->unfollowed = atomic_load_explicit(&outbox->unfollowed, memory_order_relaxed);
}

static void end(struct host *host, uint64_t now) {
  struct process *process = host->process;
  host_note_losses(host);
  process->exited_normally = exit_time(host) != 0;
  if (host->reader.outbox != NULL)
    process->exec = atomic_load_explicit(&host->reader.outbox->in_exec, memory_order_relaxed);
  if (host->fate == PROCESS_ENDED && !process->exited_normally && process->wait_status < 0)
    process->wait_status = probe_wait_status(host->pidfd.fd, process->identity.pid);
  // A dropped host's frees go unseen from now on, so keeping its heap would show a false leak.
  process->blind.dropped = host->reader.problem;
  heap_end_process(process, process->blind.dropped != NULL ? PROCESS_REPLACED : host->fate, now);
}

void host_advance(struct host *host, uint64_t time, uint64_t now) {
  const struct wire_header *record = stream_reader_peek(&host->reader);
  if (record == NULL)
    end(host, now);
  while (record != NULL) {
    for (const struct wire_header *coming; (coming = stream_reader_preview(&host->reader)) != NULL;)
      record_prefetch(host->process, coming);
    host->reader.problem = record_apply(host->process, record);
    stream_reader_skip(&host->reader, record);
    record = stream_reader_peek(&host->reader);
    if (record != NULL && record_time(host->process, record) > time)
      return;
  }
}
