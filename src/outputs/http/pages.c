#include "src/outputs/http/pages.h"

#include "src/base/clock.h"
#include "src/outputs/http/finding_metrics.h"
#include "src/outputs/series.h"
#include "src/report/gaps.h"
#include "src/report/report.h"

// Each difference holds a recording while it waits.
enum { MOST_DIFFERENCES = 16 };

// However hard clients press, the draining thread rests from them this many times as long as they
// took, and the resolving thread has one of their requests at a time.
enum { REST_PER_WORK = 4 };

// A request that needs the resolving thread.
struct pending_request {
  struct http_request *request;
  struct recording *earlier; // of a difference, once it has begun
  uint64_t image;            // of the one process that it is about
  uint64_t due;
};

struct pages {
  struct http_server *server;
  struct metric_sources sources;
  struct worker *worker;
  ARRAY(struct pending_request) pending; // oldest first
  size_t differences;
  uint64_t rest_until;

  struct pending_request making; // its request is NULL while the job is idle
  struct heap_job job;
  struct finding_metrics findings;
  struct recording *counters; // the resolving thread's
};

static void close_pending(struct pages *pages, struct pending_request *pending) {
  pages->differences -= pending->request->span != 0;
  http_server_reply(pending->request);
  recording_free(pending->earlier);
  *pending = (struct pending_request){0};
}

// Scrapers keep a series for each set of labels, and they ask for allocs.
static enum detail detail_for(const struct http_request *request) {
  if (request->page == PAGE_REPORT)
    return DETAIL_ALL;
  return request->page == PAGE_ALLOCS && request->pid == 0 ? DETAIL_BY_NAME : DETAIL_NO_TIMELINES;
}

static struct answer make_profile(const struct http_request *request,
                                  const struct recording *recording) {
  struct answer answer = {.status = HTTP_OK, .content_type = "application/octet-stream"};
  struct pprof_options options = {.inuse = LIVE,
                                  .is_of_mappings = request->page == PAGE_MAPPED,
                                  .defaults_to_allocs = request->page == PAGE_ALLOCS,
                                  .has_no_duration = request->span == 0};
  answer.body = report_pprof(recording, options, &answer.size);
  return answer;
}

static struct answer make_report(const struct recording *recording) {
  char *page;
  size_t size;
  FILE *out = must_open_text(&page, &size);
  struct analysis *analysis = analysis_new(recording, &(struct analysis_options){.is_live = true});
  report_html(out, analysis, SIZE_MAX);
  analysis_free(analysis);
  must_close_text(out);
  return (struct answer){HTTP_OK, "text/html; charset=utf-8", page, size};
}

static void make_answer(struct heap_job *job, struct recording *recording) {
  struct pages *pages = OWNER_OF(job, struct pages, job);
  struct pending_request *pending = &pages->making;
  struct http_request *request = pending->request;
  if (request->span != 0 && pending->earlier == NULL) {
    pending->earlier = recording;
    return;
  }
  if (request->span != 0) {
    recording_subtract(recording, pending->earlier, detail_for(request), 0);
  } else if (detail_for(request) == DETAIL_BY_NAME) {
    struct recording *limited = series_counters(recording, pages->counters);
    recording_free(recording);
    recording = limited;
  }
  request->answer =
      request->page == PAGE_REPORT ? make_report(recording) : make_profile(request, recording);
  recording_free(recording);
}

static void finish_answer(struct heap_job *job) {
  struct pages *pages = OWNER_OF(job, struct pages, job);
  struct pending_request *pending = &pages->making;
  if (pending->request->span == 0 || pending->due != 0) {
    close_pending(pages, pending);
    return;
  }
  pending->due =
      pages->sources.heap->start_time + pending->earlier->duration + pending->request->span;
  ARRAY_ADD(pages->pending, *pending);
  *pending = (struct pending_request){0};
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
  struct heap_filter filter = {.detail = detail_for(pending->request), .running_only = true};
  if (!select_process(heap, pending, &filter.only)) {
    close_pending(pages, pending);
    return;
  }
  pages->making = *pending;
  heap_job_start(&pages->job, pages->worker, heap, &filter, IN_SLICES);
}

static void abandon(struct pages *pages, struct pending_request *pending, const char *why) {
  http_request_refuse(pending->request, HTTP_UNAVAILABLE, "%s", why);
  close_pending(pages, pending);
}

// Returns false if it should wait for fresh findings.
static bool answer_metrics(struct pages *pages, struct pending_request *pending) {
  if (finding_metrics_refresh(&pages->findings, pages->sources.heap, pages->worker))
    return false;
  struct answer *answer = &pending->request->answer;
  const char *findings = pages->findings.text != NULL ? pages->findings.text : "";
  *answer = (struct answer){.status = HTTP_OK, .content_type = METRICS_CONTENT_TYPE};
  answer->body = metrics_render(&pages->sources, findings, &answer->size);
  close_pending(pages, pending);
  return true;
}

static void take_request(struct pages *pages, struct http_request *request) {
  struct pending_request pending = {.request = request};
  pages->differences += request->span != 0;
  if (request->page == PAGE_METRICS && answer_metrics(pages, &pending))
    return;
  if (request->span != 0 && pages->differences > MOST_DIFFERENCES)
    abandon(pages, &pending, "Too many requests with seconds are under way. Try again.");
  else
    ARRAY_ADD(pages->pending, pending);
}

static void advance_pending(struct pages *pages, uint64_t now) {
  size_t kept = 0;
  ARRAY_EACH(pending, pages->pending) {
    bool is_metrics = pending->request->page == PAGE_METRICS;
    if (is_metrics && answer_metrics(pages, pending))
      continue;
    if (!is_metrics && pending->due <= now && pages->making.request == NULL)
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
                        .job = {.use = make_answer, .done = finish_answer}};
  if (pages.server == NULL)
    return NULL;
  pages.counters = recording_new();
  return must_copy(&pages, sizeof pages);
}

void pages_stop(struct pages *pages) {
  ARRAY_EACH(pending, pages->pending)
    abandon(pages, pending, "The collector is stopping.");
  http_server_stop(pages->server);
  finding_metrics_clear(&pages->findings);
  recording_free(pages->counters);
  free(pages->pending.items);
  free(pages);
}
