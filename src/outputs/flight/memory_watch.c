#include "src/outputs/flight/memory_watch.h"

#include <signal.h>
#include <sys/wait.h>

#include "src/base/clock.h"

#define LIMIT_POLL (20 * MILLISECOND)

// With many cgroups to read, polls are spaced out to take at most 1/PAUSE_PER_POLL of a core.
enum { PAUSE_PER_POLL = 100 };

struct watched_process {
  struct cgroup_member member;
  struct process *process; // only while it is running
  uint64_t image;
  bool may_have_been_killed, is_oom_killed;
  uint64_t limit;
};

static void poll_limits(struct cgroup_job *job, double near_limit, uint64_t now) {
  uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
  job->crossing = cgroup_watch_find_crossing(&job->cgroups, near_limit, now);
  uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
  job->poll_due = now + max_u64(LIMIT_POLL, PAUSE_PER_POLL * cost);
}

static void read_cgroups(struct job *any) {
  struct memory_watch *watch = OWNER_OF(any, struct memory_watch, job.job);
  struct cgroup_job *job = &watch->job;
  uint64_t now = clock_now();
  ARRAY_EACH(started, job->started)
    cgroup_watch_add(&job->cgroups, &(*started)->member);
  ARRAY_EACH(item, job->ended) {
    struct watched_process *ended = *item;
    ended->is_oom_killed =
        ended->may_have_been_killed &&
        cgroup_watch_claim_kill(&job->cgroups, &ended->member, now, &ended->limit);
    cgroup_watch_remove(&job->cgroups, &ended->member);
  }
  job->next_due = cgroup_watch_refresh(&job->cgroups, now);
  job->crossing.member = NULL;
  if (watch->near_limit == 0)
    return;
  if (now >= job->poll_due)
    poll_limits(job, watch->near_limit, now);
  job->next_due = min_u64(job->next_due, job->poll_due);
}

// NULL if the heap has let go of it meanwhile.
static struct process *find_again(struct heap *heap, const struct watched_process *watched) {
  struct process *process = heap_find_pid(heap, watched->member.pid);
  return process != NULL && process->image == watched->image ? process : NULL;
}

static void tell(struct job *any) {
  struct memory_watch *watch = OWNER_OF(any, struct memory_watch, job.job);
  struct cgroup_job *job = &watch->job;
  struct process *process;
  if (job->crossing.member != NULL &&
      (process = heap_find_pid(watch->heap, job->crossing.member->pid)) != NULL)
    watch->on_near_limit(watch, process, job->crossing.usage, job->crossing.limit);
  ARRAY_EACH(ended, job->ended) {
    if ((*ended)->is_oom_killed && (process = find_again(watch->heap, *ended)) != NULL) {
      process->oom_killed = true;
      watch->on_oom_kill(watch, process, (*ended)->limit);
    }
    free(*ended);
  }
  job->started.count = job->ended.count = 0;
  watch->has_seen_limit = job->cgroups.has_seen_limit;
  watch->due = job->next_due;
  watch->is_under_way = false;
}

bool memory_watch_start(struct memory_watch *watch, struct loop *loop) {
  if ((watch->worker = worker_start(loop)) == NULL)
    return false;
  watch->job.job = (struct job){.run = read_cgroups, .done = tell};
  cgroup_watch_open(&watch->job.cgroups);
  return true;
}

static void swap(watched_list *a, watched_list *b) {
  watched_list first = *a;
  *a = *b;
  *b = first;
}

static void hand_over_news(struct memory_watch *watch) {
  swap(&watch->started, &watch->job.started);
  swap(&watch->ended, &watch->job.ended);
  watch->is_under_way = true;
}

static void follow(struct memory_watch *watch, struct process *process, uint64_t now) {
  struct watched_process *watched = NEW(struct watched_process);
  *watched = (struct watched_process){
      .member = {.pid = process->identity.pid, .start_time = process->identity.start_time},
      .process = process,
      .image = process->image};
  ARRAY_ADD(watch->running, watched);
  ARRAY_ADD(watch->started, watched);
  if (watch->first_start == 0)
    watch->first_start = now;
}

static bool may_have_been_killed(const struct process *process) {
  int status = process->wait_status;
  return process->state == PROCESS_ENDED && !process->exited_normally &&
         (status < 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
}

void memory_watch_round(struct memory_watch *watch, uint64_t now) {
  const struct heap *heap = watch->heap;
  size_t newcomers = heap->images_seen - watch->images_seen, kept = 0;
  watch->images_seen = heap->images_seen;
  for (size_t i = heap->processes.count - newcomers; i < heap->processes.count; i++)
    if (heap->processes.items[i]->identity.pid != 0)
      follow(watch, heap->processes.items[i], now);
  ARRAY_EACH(item, watch->running) {
    struct watched_process *watched = *item;
    if (watched->process->state == PROCESS_RUNNING) {
      watch->running.items[kept++] = watched;
    } else {
      watched->may_have_been_killed = may_have_been_killed(watched->process);
      ARRAY_ADD(watch->ended, watched);
    }
  }
  watch->running.count = kept;
  if (!watch->is_under_way &&
      (watch->started.count + watch->ended.count > 0 || now >= watch->due)) {
    hand_over_news(watch);
    worker_submit(watch->worker, &watch->job.job);
  }
}

void memory_watch_stop(struct memory_watch *watch) {
  if (watch->worker == NULL)
    return;
  worker_stop(watch->worker);
  watch->worker = NULL;
  hand_over_news(watch);
  read_cgroups(&watch->job.job);
  tell(&watch->job.job);
  cgroup_watch_close(&watch->job.cgroups);
  ARRAY_EACH(watched, watch->running)
    free(*watched);
  watched_list *lists[] = {&watch->running, &watch->started, &watch->ended, &watch->job.started,
                           &watch->job.ended};
  for (size_t i = 0; i < COUNT_OF(lists); i++)
    free(lists[i]->items);
}
