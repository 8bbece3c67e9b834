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
// took, and the resolving thread has one of their orders at a time.
enum { REST_PER_WORK = 4 };

// A question that needs the resolving thread.
struct order {
  struct question *question;
  struct snapshot *earlier; // of a difference, once it has begun
  uint64_t image;           // of the one process that it is about
  uint64_t due;
};

struct pages {
  struct http_server *server;
  struct metric_sources sources;
  struct worker *worker;
  ARRAY(struct order) orders; // oldest first
  size_t differences;
  uint64_t rest_until;

  struct order making; // its question is NULL while both jobs are idle
  struct snapshot_job profile_job;
  struct recording_job report_job;
};

static void close_order(struct pages *pages, struct order *order) {
  pages->differences -= order->question->span != 0;
  http_server_reply(order->question);
  if (order->earlier != NULL)
    snapshot_free(order->earlier);
  *order = (struct order){0};
}

static bool begins_difference(const struct order *order) {
  return order->question->span != 0 && order->earlier == NULL;
}

static void make_profile(struct snapshot_job *job) {
  const struct order *order = &OWNER_OF(job, struct pages, profile_job)->making;
  struct question *question = order->question;
  if (begins_difference(order))
    return;
  // Scrapers subtract successive totals row by row, and they ask for allocs.
  bool by_name = question->page == PAGE_ALLOCS && question->pid == 0;
  struct regrouping how = {by_name ? DETAIL_ALLOCATED_BY_NAME : DETAIL_FULL, order->earlier,
                           SUBTRACT_ALL};
  struct snapshot rows = regroup(job->snapshot, &how);
  struct profile *profile = snapshot_symbolize(&rows);
  regroup_free(&rows);
  profile->default_value = question->page == PAGE_ALLOCS ? ALLOC_SPACE : INUSE_SPACE;
  question->answer = (struct answer){.status = HTTP_OK, .content_type = "application/octet-stream"};
  question->answer.body = pprof_encode(profile, &question->answer.size);
  profile_free(profile);
}

static void finish_profile(struct snapshot_job *job) {
  struct pages *pages = OWNER_OF(job, struct pages, profile_job);
  struct order *order = &pages->making;
  if (begins_difference(order)) {
    order->earlier = job->snapshot;
    order->due = pages->sources.heap->start_time + job->snapshot->duration + order->question->span;
    ARRAY_ADD(pages->orders, *order);
    *order = (struct order){0};
  } else {
    snapshot_free(job->snapshot);
    close_order(pages, order);
  }
}

static void make_report(struct recording_job *job, struct recording *recording) {
  struct answer *answer = &OWNER_OF(job, struct pages, report_job)->making.question->answer;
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
  close_order(pages, &pages->making);
}

// Returns false, with the refusal as the answer, if the process that it asks for is not there.
static bool select_process(struct heap *heap, struct order *order, const struct process **only) {
  struct question *question = order->question;
  if (question->pid == 0)
    return true;
  const struct process *process = *only = heap_find_pid(heap, question->pid);
  bool is_running = process != NULL && process->state == PROCESS_RUNNING;
  if (order->earlier != NULL && (!is_running || process->image != order->image))
    return question_refuse(question, HTTP_NOT_FOUND, "Process %d ended or called exec meanwhile.",
                           question->pid);
  if (!is_running)
    return question_refuse(question, HTTP_NOT_FOUND, "No profiled process %d is running.",
                           question->pid);
  order->image = process->image;
  return true;
}

static void start_making(struct pages *pages, struct order *order) {
  struct heap *heap = pages->sources.heap;
  struct snapshot_request request = {.view = VIEW_LIVE};
  if (!select_process(heap, order, &request.only)) {
    close_order(pages, order);
    return;
  }
  pages->making = *order;
  if (order->question->page == PAGE_REPORT)
    recording_job_start(&pages->report_job, pages->worker, heap, &request);
  else
    snapshot_job_start(&pages->profile_job, pages->worker, heap, &request, IN_SLICES);
}

static void abandon(struct pages *pages, struct order *order, const char *why) {
  question_refuse(order->question, HTTP_UNAVAILABLE, "%s", why);
  close_order(pages, order);
}

static void take_question(struct pages *pages, struct question *question) {
  struct order order = {.question = question};
  pages->differences += question->span != 0;
  if (question->page == PAGE_METRICS) {
    question->answer = (struct answer){.status = HTTP_OK, .content_type = METRICS_CONTENT_TYPE};
    question->answer.body = metrics_render(&pages->sources, &question->answer.size);
    close_order(pages, &order);
  } else if (pages->differences > MOST_DIFFERENCES) {
    abandon(pages, &order, "Too many requests with seconds are under way. Try again.");
  } else {
    ARRAY_ADD(pages->orders, order);
  }
}

static void advance_orders(struct pages *pages, uint64_t now) {
  size_t kept = 0;
  ARRAY_EACH(order, pages->orders) {
    if (order->due <= now && pages->making.question == NULL)
      start_making(pages, order);
    else if (order->due > now && http_client_has_left(order->question))
      abandon(pages, order, "Keep the connection open while you wait.");
    else
      pages->orders.items[kept++] = *order;
  }
  pages->orders.count = kept;
}

void pages_round(struct pages *pages, uint64_t drained_until) {
  uint64_t start = clock_now();
  if (start < pages->rest_until)
    return;
  struct question *question = http_server_next(pages->server, drained_until);
  if (question == NULL && pages->orders.count == 0)
    return;
  // Time on the processor, so that being preempted does not count as work.
  uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
  while (question != NULL) {
    take_question(pages, question);
    bool has_time = clock_now() < start + MILLISECOND;
    question = has_time ? http_server_next(pages->server, drained_until) : NULL;
  }
  advance_orders(pages, drained_until);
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
  ARRAY_EACH(order, pages->orders)
    abandon(pages, order, "The collector is stopping.");
  http_server_stop(pages->server);
  free(pages->orders.items);
  free(pages);
}
