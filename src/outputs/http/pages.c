#include "src/outputs/http/pages.h"

#include "src/base/clock.h"
#include "src/model/pprof.h"
#include "src/outputs/recording_job.h"
#include "src/outputs/regroup.h"
#include "src/outputs/snapshot_job.h"
#include "src/outputs/symbolize.h"
#include "src/report/report.h"

// Each difference holds a snapshot while it waits.
enum { MOST_DIFFERENCES = 16 };

// However hard clients press, the draining thread rests from them this many times as long as they
// took, and the resolving thread has one of their requests at a time.
enum { REST_PER_WORK = 4 };

// A request that needs the resolving thread.
struct pending_request {
  struct http_request *request;
  struct snapshot *earlier; // of a difference, once it has begun
  uint64_t image;           // of the one process that it is about
  uint64_t due;
};

struct pages {
  struct http_server *server;
  struct metric_sources sources;
  struct worker *worker;
  ARRAY(struct pending_request) pending; // oldest first
  size_t differences;
  uint64_t rest_until;

  struct pending_request making; // its request is NULL while both jobs are idle
  struct snapshot_job profile_job;
  struct recording_job report_job;
};

static void close_pending(struct pages *pages, struct pending_request *pending) {
  pages->differences -= pending->request->span != 0;
  http_server_reply(pending->request);
  if (pending->earlier != NULL)
    snapshot_free(pending->earlier);
  *pending = (struct pending_request){0};
}

static bool begins_difference(const struct pending_request *pending) {
  return pending->request->span != 0 && pending->earlier == NULL;
}

static void make_profile(struct snapshot_job *job) {
  const struct pending_request *pending = &OWNER_OF(job, struct pages, profile_job)->making;
  struct http_request *request = pending->request;
  if (begins_difference(pending))
    return;
  // Scrapers subtract successive totals row by row, and they ask for allocs.
  bool by_name = request->page == PAGE_ALLOCS && request->pid == 0;
  struct regrouping how = {by_name ? DETAIL_ALLOCATED_BY_NAME : DETAIL_FULL, pending->earlier,
                           SUBTRACT_ALL};
  struct snapshot rows = regroup(job->snapshot, &how);
  struct profile *profile = snapshot_symbolize(&rows);
  regroup_free(&rows);
  profile->default_value = request->page == PAGE_ALLOCS ? ALLOC_SPACE : INUSE_SPACE;
  request->answer = (struct answer){.status = HTTP_OK, .content_type = "application/octet-stream"};
  request->answer.body = pprof_encode(profile, &request->answer.size);
  profile_free(profile);
}

static void finish_profile(struct snapshot_job *job) {
  struct pages *pages = OWNER_OF(job, struct pages, profile_job);
  struct pending_request *pending = &pages->making;
  if (begins_difference(pending)) {
    pending->earlier = job->snapshot;
    pending->due =
        pages->sources.heap->start_time + job->snapshot->duration + pending->request->span;
    ARRAY_ADD(pages->pending, *pending);
    *pending = (struct pending_request){0};
  } else {
    snapshot_free(job->snapshot);
    close_pending(pages, pending);
  }
}

static void make_report(struct recording_job *job, struct recording *recording) {
  struct answer *answer = &OWNER_OF(job, struct pages, report_job)->making.request->answer;
  char *page;
  FILE *out = must_open_text(&page, &answer->size);
  struct analysis *analysis = analysis_new(recording, &(struct analysis_options){0});
  report_html(out, analysis, SIZE_MAX);
  analysis_free(analysis);
  must_close_text(out);
  *answer = (struct answer){HTTP_OK, "text/html; charset=utf-8", page, answer->size};
}

static void finish_report(struct recording_job *job) {
  struct pages *pages = OWNER_OF(job, struct pages, report_job);
  close_pending(pages, &pages->making);
}

// Returns false, with the refusal as the answer, if the process that it asks for is not there.
static bool select_process(struct heap *heap, struct pending_request *pending,
                           const struct process **only) {
  struct http_request *request = pending->request;
  if (request->pid == 0)
    return true;
  const struct process *process = *only = heap_find_pid(heap, request->pid);
  bool is_running = process != NULL && process->state == PROCESS_RUNNING;
  if (pending->earlier != NULL && (!is_running || process->image != pending->image))
    return http_request_refuse(request, HTTP_NOT_FOUND,
                               "Process %d ended or called exec meanwhile.", request->pid);
  if (!is_running)
    return http_request_refuse(request, HTTP_NOT_FOUND, "No profiled process %d is running.",
                               request->pid);
  pending->image = process->image;
  return true;
}

static void start_making(struct pages *pages, struct pending_request *pending) {
  struct heap *heap = pages->sources.heap;
  struct snapshot_request request = {.view = VIEW_LIVE};
  if (!select_process(heap, pending, &request.only)) {
    close_pending(pages, pending);
    return;
  }
  pages->making = *pending;
  if (pending->request->page == PAGE_REPORT)
    recording_job_start(&pages->report_job, pages->worker, heap, &request);
  else
    snapshot_job_start(&pages->profile_job, pages->worker, heap, &request, IN_SLICES);
}

static void abandon(struct pages *pages, struct pending_request *pending, const char *why) {
  http_request_refuse(pending->request, HTTP_UNAVAILABLE, "%s", why);
  close_pending(pages, pending);
}

static void take_request(struct pages *pages, struct http_request *request) {
  struct pending_request pending = {.request = request};
  pages->differences += request->span != 0;
  if (request->page == PAGE_METRICS) {
    request->answer = (struct answer){.status = HTTP_OK, .content_type = METRICS_CONTENT_TYPE};
    request->answer.body = metrics_render(&pages->sources, &request->answer.size);
    close_pending(pages, &pending);
  } else if (pages->differences > MOST_DIFFERENCES) {
    abandon(pages, &pending, "Too many requests with seconds are under way. Try again.");
  } else {
    ARRAY_ADD(pages->pending, pending);
  }
}

static void advance_pending(struct pages *pages, uint64_t now) {
  size_t kept = 0;
  ARRAY_EACH(pending, pages->pending) {
    if (pending->due <= now && pages->making.request == NULL)
      start_making(pages, pending);
    else if (http_client_has_left(pending->request))
      abandon(pages, pending, "Keep the connection open while you wait.");
    else
      pages->pending.items[kept++] = *pending;
  }
  pages->pending.count = kept;
}

void pages_round(struct pages *pages, uint64_t drained_until) {
  uint64_t start = clock_now();
  if (start < pages->rest_until)
    return;
  struct http_request *request = http_server_next(pages->server, drained_until);
  if (request == NULL && pages->pending.count == 0)
    return;
  // Time on the processor, so that being preempted does not count as work.
  uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
  while (request != NULL) {
    take_request(pages, request);
    bool has_time = clock_now() < start + MILLISECOND;
    request = has_time ? http_server_next(pages->server, drained_until) : NULL;
  }
  advance_pending(pages, drained_until);
  pages->rest_until = clock_now() + REST_PER_WORK * (clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
}

struct pages *pages_start(const struct http_options *options, const struct metric_sources *sources,
                          struct worker *worker) {
  struct pages pages = {.server = http_server_start(options),
                        .sources = *sources,
                        .worker = worker,
                        .profile_job = {.use = make_profile, .done = finish_profile},
                        .report_job = {.use = make_report, .done = finish_report}};
  return pages.server == NULL ? NULL : must_copy(&pages, sizeof pages);
}

void pages_stop(struct pages *pages) {
  ARRAY_EACH(pending, pages->pending)
    abandon(pages, pending, "The collector is stopping.");
  http_server_stop(pages->server);
  free(pages->pending.items);
  free(pages);
}
