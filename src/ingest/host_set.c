#include "src/ingest/host_set.h"

#include <string.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/common/hash.h"
#include "src/ingest/host_clock.h"
#include "src/linux/process_probe.h"

#define POLLING_AFTER_ACTIVITY (200 * MILLISECOND)

// In milliseconds. A host without a socket cannot wake us, so its outbox is polled more often.
enum { IDLE_SLEEP = 20, SOCKETLESS_SLEEP = 5, ACTIVE_SOCKETLESS_SLEEP = 1 };

// With more than FEW_HOSTS, most rounds skip a host that has sent nothing, so that a round costs
// little more than its events. Its timers then run this much late.
enum { FEW_HOSTS = 32 };
#define QUIET_VISIT_PERIOD (100 * MILLISECOND)

static uint64_t process_hash(const struct process *process) {
  return hash_mix((uintptr_t)process);
}

struct host *host_set_find(const struct host_set *set, const struct process *process) {
  if (process->state != PROCESS_RUNNING)
    return NULL;
  return map_find(&set->by_process, process_hash(process), NULL, NULL);
}

// Two images with one pid are either side of an exec, unless the pid has been reused.
static bool is_exec(const struct host_set *set, const struct process *earlier,
                    const struct process *later) {
  const struct host *host = host_set_find(set, earlier);
  if (earlier->image == later->image) // a reconnection that was mistaken for an exec
    return true;
  if (later->forked || earlier->identity.pid != later->identity.pid)
    return false;
  if (earlier->pid_inode != 0 && later->pid_inode != 0 && earlier->pid_inode != later->pid_inode)
    return false;
  if (later->identity.pid == 0) // in a namespace that we cannot see, of which there may be several
    return earlier->owner == later->owner &&
           (host != NULL ? host_is_in_exec(host) : earlier->state == PROCESS_REPLACED);
  if (host != NULL)
    return host->reader.outbox == NULL || host->reader.outbox->exit_time == 0;
  return earlier->state == PROCESS_REPLACED ||
         (!earlier->exited_normally && earlier->end_time >= later->identity.start_time);
}

// Hellos arrive on different sockets, so the later image's may be read first.
static void link_images(struct host_set *set, struct process *known, struct process *added) {
  bool in_order = known->identity.start_time <= added->identity.start_time;
  struct process *earlier = in_order ? known : added, *later = in_order ? added : known;
  if (!is_exec(set, earlier, later))
    return;
  earlier->has_successor = true;
  struct host *host = host_set_find(set, earlier);
  if (host != NULL)
    host->fate = PROCESS_REPLACED;
  else
    heap_end_process(earlier, PROCESS_REPLACED, clock_now());
}

// The latest image of the process that sent `hello`, if we know one. Processes in namespaces that
// we cannot see go by their own pids, which others may have too.
static struct process *find_known(const struct host_set *set, const struct wire_hello *hello,
                                  pid_t pid, uint64_t pid_inode) {
  struct process *latest = heap_find_pid(set->heap, pid != 0 ? pid : hello->pid), *same = NULL;
  if (latest == NULL || (pid != 0 && latest->identity.pid == pid))
    return latest;
  ARRAY_EACH(host, set->hosts) {
    struct process *process = (*host)->process;
    if (process->image == hello->image && process->identity.pid == pid)
      return process;
    if (process->pid == latest->pid && process->identity.pid == pid &&
        process->pid_inode == pid_inode && !process->has_successor)
      same = process;
  }
  return same != NULL ? same : latest;
}

static bool may_sit_out(const struct host_set *set, struct host *host, uint64_t now) {
  return set->hosts.count > FEW_HOSTS && now < host->visit_at && host->fate == PROCESS_RUNNING &&
         stream_reader_is_quiet(&host->reader, now);
}

// A shell ends with _exit, which records no exit time. It will have waited for its children, so
// order the command's end after the other ends in this round.
static void end_command_last(struct host_set *set) {
  uint64_t latest = 0;
  ARRAY_EACH(host, set->active)
    latest = (*host)->fate == PROCESS_ENDED ? max_u64(latest, (*host)->end_time) : latest;
  ARRAY_EACH(host, set->active)
    if ((*host)->process->pid == set->heap->command_pid && (*host)->fate == PROCESS_ENDED &&
        ((*host)->end_time == set->previous_round || (*host)->end_time == 0) &&
        latest > (*host)->end_time)
      (*host)->end_time = latest + 1;
}

static void begin_round(struct host_set *set, uint64_t now) {
  set->is_pressed = set->has_socketless = false;
  set->active.count = 0;
  uint64_t polled = clock_now();
  ARRAY_EACH(item, set->hosts) {
    struct host *host = *item;
    bool is_socketless = host->reader.socket_offset <= 0 || host->reader.socket.fd < 0;
    set->has_socketless |= is_socketless;
    if (may_sit_out(set, host, now))
      continue;
    host->visit_at = now + QUIET_VISIT_PERIOD;
    ARRAY_ADD(set->active, host);
    uint64_t waiting = host_begin_round(host, now, set->previous_round, polled);
    set->is_pressed |= waiting > host->reader.ring_size / 4;
    if (is_socketless && waiting > 0)
      set->polled_until = now + POLLING_AFTER_ACTIVITY;
  }
  end_command_last(set);
}

static void apply_in_time_order(struct host_set *set, uint64_t now);

// The replay on a host's next connection omits blocks that were already freed, so first read the
// rest of this one.
static void read_before_reconnection(struct host_set *set, struct host *host) {
  // What looked like an exec was a reconnection. If it has died since, the next round will find
  // that again.
  if (!host->process->has_successor) {
    host->fate = PROCESS_RUNNING;
    host->process->died_at = 0;
  }
  uint64_t now = clock_now();
  begin_round(set, now);
  apply_in_time_order(set, now);
}

static bool has_no_profiled_parent(const struct heap *heap, const struct process *process) {
  if (heap->command_pid != 0 || process->forked)
    return false;
  const struct process *parent = heap_find_pid(heap, probe_parent(process->identity.pid));
  return parent == NULL || parent->state == PROCESS_ENDED;
}

void host_set_add(struct host_set *set, const struct wire_hello *hello, const struct peer *peer,
                  int socket, int outbox) {
  int pidfd = probe_open_pidfd(socket, peer->pid);
  uint64_t pid_inode = probe_pid_inode(pidfd);
  struct process *known = find_known(set, hello, peer->pid, pid_inode);
  struct host *host = NULL;
  bool is_same_image = known != NULL && known->image == hello->image;
  if (is_same_image && host_set_find(set, known) != NULL)
    read_before_reconnection(set, host_set_find(set, known));
  if (is_same_image && known->blind.dropped != NULL) {
    close(socket);
    descriptor_close(&outbox);
    descriptor_close(&pidfd);
    return;
  }
  if (is_same_image && (host = host_set_find(set, known)) != NULL) {
    stream_reader_close(&host->reader); // it connects anew, and will replay
    host->check_delay = 0;
    descriptor_close(&pidfd);
  } else {
    int64_t offset = host_clock_offset(peer->pid, hello, &set->latest_clock_offset);
    struct host_identity identity = {.pid = peer->pid,
                                     .own_pid = hello->pid,
                                     .start_time = from_host_clock(hello->start_time, offset),
                                     .reader = peer->credentials,
                                     .exec_time = from_host_clock(hello->exec_time, offset),
                                     .clock_offset = offset};
    memcpy(identity.name, hello->name, sizeof identity.name - 1);
    struct wire_hello converted = *hello;
    converted.start_time = identity.start_time;
    converted.exec_time = identity.exec_time;
    struct process *process =
        heap_add_process(set->heap, &converted, &identity, peer->credentials.uid);
    process->pid_inode = pid_inode;
    process->recorded.has_no_profiled_parent = has_no_profiled_parent(set->heap, process);
    host = host_new(process, set->loop, pidfd);
    ARRAY_ADD(set->hosts, host);
    map_add(&set->by_process, process_hash(process), host);
  }
  stream_reader_open(&host->reader, set->loop, socket, outbox, hello->size - sizeof *hello);
  host->reader.clock_offset = host->process->identity.clock_offset;
  if (known != NULL && known != host->process)
    link_images(set, known, host->process);
}

static void sift_down(struct host_set *set, size_t i) {
  struct host_step *steps = set->queue.items, moving = steps[i];
  for (size_t child; (child = 2 * i + 1) < set->queue.count; i = child) {
    child += child + 1 < set->queue.count && steps[child + 1].time < steps[child].time;
    if (moving.time <= steps[child].time)
      break;
    steps[i] = steps[child];
  }
  steps[i] = moving;
}

static void apply_in_time_order(struct host_set *set, uint64_t now) {
  ARRAY_EACH(host, set->active) {
    uint64_t time;
    if (host_next_time(*host, now, &time))
      ARRAY_ADD(set->queue, (struct host_step){time, *host});
  }
  for (size_t i = set->queue.count / 2; i-- > 0;)
    sift_down(set, i);
  while (set->queue.count > 0) {
    struct host_step *steps = set->queue.items;
    uint64_t until = now;
    for (size_t child = 1; child <= 2 && child < set->queue.count; child++)
      until = min_u64(until, steps[child].time);
    host_advance(steps[0].host, until, now);
    if (!host_next_time(steps[0].host, now, &steps[0].time))
      steps[0] = steps[--set->queue.count];
    sift_down(set, 0);
  }
}

static void remove_ended_hosts(struct host_set *set, uint64_t now) {
  size_t kept = 0;
  ARRAY_EACH(item, set->hosts) {
    struct host *host = *item;
    const struct process *process = host->process;
    if (process->state == PROCESS_RUNNING) {
      set->hosts.items[kept++] = host;
      continue;
    }
    if (host->fate == PROCESS_REPLACED && !process->has_successor)
      ARRAY_ADD(set->awaited, (struct awaited_process){process->pid, now + SUCCESSOR_WAIT});
    map_remove(&set->by_process, process_hash(process), host);
    host_free(host);
  }
  set->hosts.count = kept;
}

static void end_round(struct host_set *set, uint64_t now) {
  ARRAY_EACH(item, set->active) {
    struct host *host = *item;
    if (host->process->state == PROCESS_RUNNING) {
      host_note_losses(host);
      host_check(host, now);
      set->is_pressed |= host->fate != PROCESS_RUNNING;
    }
  }
  if (set->hosts.count != set->heap->running)
    remove_ended_hosts(set, now);
}

static void update_awaited(struct host_set *set, uint64_t now) {
  size_t kept = 0;
  ARRAY_EACH(awaited, set->awaited) {
    const struct process *latest = heap_find_pid(set->heap, awaited->pid);
    if (now < awaited->deadline && latest != NULL && latest->state == PROCESS_REPLACED &&
        !probe_has_ended(awaited->pid))
      set->awaited.items[kept++] = *awaited;
  }
  set->awaited.count = kept;
}

void host_set_drain(struct host_set *set) {
  uint64_t now = clock_now();
  loop_dispatch_urgent(set->loop); // learns of every start and death before `now`
  begin_round(set, now);
  apply_in_time_order(set, now);
  end_round(set, now);
  update_awaited(set, now);
  rss_watch_round(set, now);
  set->previous_round = now;
}

int host_set_patience(const struct host_set *set) {
  if (set->is_pressed)
    return 0;
  if (!set->has_socketless)
    return IDLE_SLEEP;
  return set->previous_round < set->polled_until ? ACTIVE_SOCKETLESS_SLEEP : SOCKETLESS_SLEEP;
}

bool host_set_is_busy(const struct host_set *set) {
  return set->hosts.count > 0 || set->awaited.count > 0;
}

void host_set_close(struct host_set *set) {
  rss_watch_close(&set->rss_watch);
  ARRAY_EACH(host, set->hosts)
    host_free(*host);
  free(set->hosts.items);
  free(set->active.items);
  free(set->awaited.items);
  free(set->queue.items);
  map_clear(&set->by_process);
  *set = (struct host_set){.loop = set->loop, .heap = set->heap};
}
