#include "src/outputs/flight/flight.h"

#include <string.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/outputs/flight/archive.h"
#include "src/outputs/flight/memory_watch.h"
#include "src/outputs/heap_job.h"
#include "src/report/gaps.h"

#define NO_LIMIT_WARNING_AGE (2 * SECOND)

struct flight {
  const struct flight_options *options;
  struct flight_counts *counts;
  struct worker *worker;
  const struct output_folder *folder;
  struct memory_watch watch;
  size_t under_way;
  uint64_t period_due;
  struct threshold heap_threshold;
  uint64_t peak_seen;
  bool has_warned_of_no_limit;

  // For the resolving thread.
  struct archive archive;
  bool is_failing;
};

struct entry {
  struct heap_job job;
  struct flight *flight;
  enum measure shown;
  const char *reason;
  char *event; // a sentence; NULL for a periodic one
  int result;
};

static void write_entry(struct heap_job *job, struct recording *recording) {
  struct entry *entry = OWNER_OF(job, struct entry, job);
  struct flight *flight = entry->flight;
  if (entry->event != NULL)
    ARRAY_ADD(recording->comments, recording_intern(recording, entry->event));
  size_t size;
  void *file = report_pprof(recording, (struct pprof_options){.inuse = entry->shown}, &size);
  char *path = NULL;
  entry->result = archive_add(&flight->archive, entry->reason,
                              recording_moment(recording, entry->shown), file, size, &path);
  recording_free(recording);
  if (entry->event != NULL && path != NULL)
    say("%s\nThe heap of that moment is in %s/%s", entry->event, flight->folder->path, path);
  else if (entry->event != NULL)
    say("%s", entry->event);
  if (entry->result != 0 && !flight->is_failing)
    say("cannot write a snapshot into %s/" ARCHIVE_FOLDER ": %s.\n"
        "Make room there, or lower --keep. The next one will be tried all the same.",
        flight->folder->path, strerror(-entry->result));
  flight->is_failing = entry->result != 0;
  free(path);
  free(file);
}

static void finish_entry(struct heap_job *job) {
  struct entry *entry = OWNER_OF(job, struct entry, job);
  struct flight_counts *counts = entry->flight->counts;
  ++*(entry->result == 0 ? &counts->written : &counts->failed);
  entry->flight->under_way--;
  free(entry->event);
  free(entry);
}

// Takes over `event`. `only` is NULL for all processes.
static void record(struct flight *flight, const char *reason, enum measure shown,
                   const struct process *only, char *event) {
  struct entry *entry = NEW(struct entry);
  *entry =
      (struct entry){{.use = write_entry, .done = finish_entry}, flight, shown, reason, event, 0};
  flight->under_way++;
  heap_job_start(&entry->job, flight->worker, flight->watch.heap,
                 &(struct heap_filter){.only = only, .detail = DETAIL_NO_TIMELINES},
                 event != NULL ? AT_ONCE : IN_SLICES);
}

static void on_oom_kill(struct memory_watch *watch, const struct process *process, uint64_t limit) {
  struct flight *flight = OWNER_OF(watch, struct flight, watch);
  flight->counts->oom_kills++;
  record(flight, "oom", AT_EXIT, process,
         must_format("%s (pid %d) %s, with %s of live heap and %s%s.", process->name, process->pid,
                     ending_text(process_ending(process)).text,
                     format_size(process->held.now.bytes).text,
                     limit != 0 ? "a cgroup limit of " : "no cgroup limit",
                     limit != 0 ? format_size((int64_t)limit).text : ""));
}

static void check_heap_threshold(struct flight *flight, uint64_t now) {
  const struct peak_counter *total = &flight->watch.heap->live;
  uint64_t live = (uint64_t)total->now.bytes, peak = (uint64_t)total->peak_bytes;
  uint64_t height = flight->options->heap_threshold;
  // A spike may have come and gone within one round. If it set a new peak, AT_PEAK still shows it.
  bool is_past = live < height && peak > flight->peak_seen;
  uint64_t bytes = is_past ? peak : live;
  flight->peak_seen = peak;
  if (threshold_is_crossed(&flight->heap_threshold, height, bytes, now))
    record(flight, "heap", is_past ? AT_PEAK : LIVE, NULL,
           must_format("the live heap reached %s, with --dump-at %s.",
                       format_size((int64_t)bytes).text, format_size((int64_t)height).text));
}

static void warn_if_no_limit(struct flight *flight) {
  if (flight->options->limit_threshold == 0 || flight->watch.has_seen_limit ||
      flight->has_warned_of_no_limit || flight->watch.images_seen == 0)
    return;
  flight->has_warned_of_no_limit = true;
  say(COMMENT_WARNING "no profiled process is in a cgroup with a memory limit that can be seen\n"
                      "from here, so --dump-at %g%% has nothing to go by. Set a limit, or give a "
                      "size.",
      100 * flight->options->limit_threshold);
}

static void on_near_limit(struct memory_watch *watch, const struct process *process, uint64_t usage,
                          uint64_t limit) {
  record(OWNER_OF(watch, struct flight, watch), "limit", LIVE, NULL,
         must_format("the cgroup of %s (pid %d) uses %s of its limit of %s.", process->name,
                     process->pid, format_size((int64_t)usage).text,
                     format_size((int64_t)limit).text));
}

void flight_round(struct flight *flight, uint64_t now) {
  const struct flight_options *options = flight->options;
  memory_watch_round(&flight->watch, now);
  if (options->heap_threshold != 0)
    check_heap_threshold(flight, now);
  if (flight->watch.first_start != 0 && now > flight->watch.first_start + NO_LIMIT_WARNING_AGE)
    warn_if_no_limit(flight);
  if (options->period != 0 && flight->under_way == 0 &&
      clock_take_turn(&flight->period_due, options->period, now) && flight->watch.heap->running > 0)
    record(flight, REASON_PERIODIC, LIVE, NULL, NULL);
}

struct flight *flight_start(const struct flight_options *options, struct flight_counts *counts,
                            struct heap *heap, struct worker *worker,
                            const struct output_folder *folder) {
  struct flight *flight = NEW(struct flight);
  *flight = (struct flight){.options = options,
                            .counts = counts,
                            .worker = worker,
                            .folder = folder,
                            .watch = {.on_oom_kill = on_oom_kill,
                                      .on_near_limit = on_near_limit,
                                      .near_limit = options->limit_threshold,
                                      .heap = heap},
                            .period_due = clock_now() + options->period,
                            .archive = {.output_folder = folder->fd, .keep = options->keep}};
  if (memory_watch_start(&flight->watch, worker_loop(worker)))
    return flight;
  say("cannot start the flight recorder.\nRaise the limits on threads and open files (ulimit).");
  free(flight);
  return NULL;
}

void flight_finish(struct flight *flight) {
  memory_watch_stop(&flight->watch);
}

void flight_stop(struct flight *flight) {
  warn_if_no_limit(flight);
  archive_free(&flight->archive);
  free(flight);
}
