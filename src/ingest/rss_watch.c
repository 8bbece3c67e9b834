#include "src/ingest/rss_watch.h"

#include <errno.h>

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/common/hash.h"
#include "src/ingest/host_set.h"
#include "src/linux/host_process.h"
#include "src/linux/residency.h"
#include "src/linux/rss_reader.h"

#define SHORTEST_DELAY (20 * MILLISECOND)
#define LONGEST_DELAY (500 * MILLISECOND)
#define MOST_CREDIT (5 * SECOND) // unused CPU share is saved up, to absorb one costly reading

// After a reading, wait this many times its CPU time: before reading the same process again, and
// before reading any process.
enum { PROCESS_PAUSE_PER_COST = 100, OVERALL_PAUSE_PER_COST = 80 };

enum { PROCESSES_PER_JOB = 16 };

struct survey_job {
  struct job job;
  uint64_t done_at; // 0 until then
  size_t count;
  struct surveyed_process {
    uint64_t image, cost;
    struct host_identity identity;
    struct survey survey;
  } processes[PROCESSES_PER_JOB];
};

static uint64_t cpu_time(void) {
  return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static bool is_unchanged(const struct rss *now, const struct rss *before) {
  return now->anonymous == before->anonymous && now->shared == before->shared &&
         now->swapped == before->swapped;
}

static int read_pages(int proc, struct survey *survey) {
  if (survey->main_stack == 0)
    survey->main_stack = residency_main_stack(proc);
  struct page_range *stack = survey->ranges.items;
  stack->end = survey->main_stack;
  stack->start = stack->end - min_u64(stack->end, survey->rss.stack_size);
  struct residency residency = {survey->ranges.items, survey->ranges.count,
                                .has_swap = survey->rss.swapped > 0,
                                .count_forked = survey->count_forked};
  int error = residency_read(proc, &residency);
  survey->forked = residency.forked;
  return error;
}

static void fill_in(int proc, struct survey *survey) {
  survey->time = clock_now();
  if (!rss_read(proc, &survey->rss))
    return;
  if (!survey->wants_pages || is_unchanged(&survey->rss, &survey->unchanged)) {
    survey->outcome = survey->wants_pages ? SURVEY_UNCHANGED : SURVEY_RSS_ONLY;
    return;
  }
  int error = read_pages(proc, survey);
  // A process that ends meanwhile seems to have no pages, or to refuse them.
  struct rss after;
  if (rss_read(proc, &after) && error != -ESRCH)
    survey->outcome = error == 0 ? SURVEY_WHOLE : SURVEY_REFUSED;
}

static void run(struct job *base) {
  struct survey_job *job = OWNER_OF(base, struct survey_job, job);
  for (struct surveyed_process *each = job->processes; each < job->processes + job->count; each++) {
    uint64_t start = cpu_time();
    int proc = host_process_open(&each->identity);
    if (proc >= 0) {
      each->survey.cpu_time = host_process_cpu_time(&each->identity);
      fill_in(proc, &each->survey);
    }
    descriptor_close(&proc);
    each->cost += cpu_time() - start;
  }
}

static void note_done(struct job *base) {
  OWNER_OF(base, struct survey_job, job)->done_at = clock_now();
}

static struct host *host_of_image(const struct host_set *set, uint64_t image) {
  struct process *process = map_find(&set->heap->by_image, hash_mix(image), NULL, NULL);
  return process == NULL ? NULL : host_set_find(set, process);
}

static uint64_t usual_delay(struct process *process, uint64_t now) {
  uint64_t tick = longest_tick(process_elapsed(process, now), 0);
  return min_u64(max_u64(tick / 2, SHORTEST_DELAY), LONGEST_DELAY);
}

static void free_job(struct rss_watch *watch) {
  for (size_t i = 0; watch->job != NULL && i < watch->job->count; i++)
    survey_clear(&watch->job->processes[i].survey);
  free(watch->job);
  watch->job = NULL;
}

static void apply_job(struct host_set *set, uint64_t now) {
  struct rss_watch *watch = &set->rss_watch;
  struct survey_job *job = watch->job;
  watch->paused_until = max_u64(watch->paused_until, now - min_u64(now, MOST_CREDIT));
  for (struct surveyed_process *each = job->processes; each < job->processes + job->count; each++) {
    struct host *host = host_of_image(set, each->image);
    if (host != NULL && host_memory_is_its_own(host)) {
      uint64_t start = cpu_time();
      bool is_sound = survey_apply(&each->survey, host->process);
      each->cost += cpu_time() - start;
      host->measure_at = now + max_u64(is_sound ? usual_delay(host->process, now) : 0,
                                       each->cost * PROCESS_PAUSE_PER_COST);
    }
    watch->paused_until += each->cost * OVERALL_PAUSE_PER_COST;
  }
  free_job(watch);
}

// Round-robin, so that a tight CPU budget slows all processes equally.
static void begin_job(struct host_set *set, uint64_t now) {
  struct rss_watch *watch = &set->rss_watch;
  for (size_t seen = 0; seen < set->hosts.count; seen++) {
    struct host *host = set->hosts.items[watch->next_host++ % set->hosts.count];
    if (now < host->measure_at || !host_memory_is_its_own(host))
      continue;
    if (watch->job == NULL)
      watch->job = NEW(struct survey_job);
    struct surveyed_process *each = &watch->job->processes[watch->job->count++];
    uint64_t start = cpu_time();
    each->image = host->process->image;
    each->identity = host->process->identity;
    survey_begin(&each->survey, host->process, now);
    each->cost = cpu_time() - start;
    if (watch->job->count == PROCESSES_PER_JOB)
      break;
  }
  if (watch->job != NULL) {
    watch->job->job = (struct job){.run = run, .done = note_done};
    worker_submit(watch->worker, &watch->job->job);
  }
}

void rss_watch_round(struct host_set *set, uint64_t now) {
  struct rss_watch *watch = &set->rss_watch;
  if (watch->job != NULL && watch->job->done_at != 0 && watch->job->done_at <= now)
    apply_job(set, now);
  if (watch->job == NULL && watch->paused_until <= now)
    begin_job(set, now);
}

void rss_watch_close(struct rss_watch *watch) {
  // A host can hold its mmap lock for ever and so block the worker. The job must then stay
  // allocated.
  if (watch->worker == NULL || !worker_catch_up(watch->worker))
    return;
  worker_stop(watch->worker);
  free_job(watch);
}
