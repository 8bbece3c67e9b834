#include "src/outputs/requests.h"

#include <string.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/model/recording_file.h"
#include "src/outputs/heap_job.h"
#include "src/outputs/output_folder.h"
#include "src/outputs/process_titles.h"
#include "src/report/gaps.h"

static struct heap_filter view_of(const struct client *client) {
  return (struct heap_filter){.restricted = !client->sees_everyone, .owner = client->uid};
}

static json_t *json_text(const char *raw) {
  char *clean = text_clean(raw);
  json_t *text = json_string(clean);
  free(clean);
  return text;
}

static json_t *describe(const struct process *process, uint64_t now) {
  return json_pack("{s:i, s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:I, s:b}", //
                   "pid", process->pid,                                  //
                   "name", json_text(process->name),                     //
                   "command", json_text(process->command),               //
                   "uid", (json_int_t)process->owner,                    //
                   "live_bytes", (json_int_t)process->held.now.bytes,    //
                   "peak_bytes", (json_int_t)process->held.peak_bytes,   //
                   "samples", (json_int_t)process->samples.count,        //
                   "interval", (json_int_t)process->interval,            //
                   "age_ns", (json_int_t)(now - min_u64(process->identity.start_time, now)),
                   "out_of_date", process->blind.out_of_date);
}

static void serve_ps(const struct request_sources *sources, struct client *client) {
  struct heap_filter view = view_of(client);
  json_t *processes = json_array();
  uint64_t now = clock_now();
  ARRAY_EACH(process, sources->heap->processes)
    if ((*process)->state == PROCESS_RUNNING && heap_filter_takes(&view, *process))
      json_array_append_new(processes, describe(*process, now));
  reply_with_titles(client, processes, sources->heap, sources->title_worker);
}

// A request whose answer has a file.
struct pending_reply {
  struct heap_job job;
  struct client *client;
  enum measure shown;
  json_t *reply;
  void *file;
  size_t size;
};

static void encode_dump(struct heap_job *job, struct recording *recording) {
  struct pending_reply *pending = OWNER_OF(job, struct pending_reply, job);
  sentence_list comments = profile_comments(recording, pending->shown);
  json_t *texts = json_array();
  ARRAY_EACH(comment, comments)
    json_array_append_new(texts, json_string(*comment));
  sentences_free(&comments);
  pending->reply =
      json_pack("{s:I, s:o}", "inuse_bytes",
                (json_int_t)recording_total(recording, pending->shown).bytes, "comments", texts);
  pending->file =
      report_pprof(recording, (struct pprof_options){.inuse = pending->shown}, &pending->size);
  recording_free(recording);
}

static void encode_recording(struct heap_job *job, struct recording *recording) {
  struct pending_reply *pending = OWNER_OF(job, struct pending_reply, job);
  pending->reply = json_object();
  pending->file = recording_encode(recording, &pending->size);
  recording_free(recording);
}

static void send_reply(struct heap_job *job) {
  struct pending_reply *pending = OWNER_OF(job, struct pending_reply, job);
  client_reply(pending->client, pending->reply, pending->file, pending->size);
  free(pending->file);
  free(pending);
}

// Narrows `view` to the request's "pid", if it has one. Replies with an error if that is unknown.
static bool select_process(const struct request_sources *sources, struct client *client,
                           struct heap_filter *view) {
  json_int_t pid = json_integer_value(json_object_get(client->request, "pid"));
  if (pid == 0)
    return true;
  const struct process *process = heap_find_pid(sources->heap, (int32_t)pid);
  if (process == NULL || process->pid != pid || !heap_filter_takes(view, process))
    client_reply_error(client,
                       "the collector knows no process %lld.\n"
                       "`heapprof ps` lists those that you can see.",
                       pid);
  else if (process->blind.dropped != NULL)
    client_reply_error(client, "process %lld %s, so the collector dropped it.", pid,
                       process->blind.dropped);
  else if (process->state != PROCESS_RUNNING)
    client_reply_error(client,
                       "process %lld has ended.\n"
                       "What it held will be in the collector's " EXIT_PROFILE ".",
                       pid);
  else
    view->only = process;
  return view->only != NULL;
}

static void serve_dump(const struct request_sources *sources, struct client *client) {
  struct heap_filter view = view_of(client);
  bool is_peak = json_is_true(json_object_get(client->request, "peak"));
  view.detail = DETAIL_NO_TIMELINES;
  if (!is_peak)
    view.older_than =
        (uint64_t)json_integer_value(json_object_get(client->request, "older_than_ns"));
  if (!select_process(sources, client, &view))
    return;
  struct pending_reply *pending = NEW(struct pending_reply);
  *pending = (struct pending_reply){.job = {.use = encode_dump, .done = send_reply},
                                    .client = client,
                                    .shown = is_peak ? AT_PEAK : LIVE};
  heap_job_start(&pending->job, sources->worker, sources->heap, &view, AT_ONCE);
}

static void serve_recording(const struct request_sources *sources, struct client *client) {
  struct heap_filter view = view_of(client);
  view.running_only = true;
  if (!select_process(sources, client, &view))
    return;
  struct pending_reply *pending = NEW(struct pending_reply);
  *pending = (struct pending_reply){.job = {.use = encode_recording, .done = send_reply},
                                    .client = client};
  heap_job_start(&pending->job, sources->worker, sources->heap, &view, IN_SLICES);
}

void request_serve(const struct request_sources *sources, struct client *client) {
  static const struct {
    const char *name;
    void (*serve)(const struct request_sources *, struct client *);
  } requests[] = {{"ps", serve_ps}, {"dump", serve_dump}, {"recording", serve_recording}};
  const char *name = json_string_value(json_object_get(client->request, "request"));
  for (size_t i = 0; name != NULL && i < COUNT_OF(requests); i++) {
    if (strcmp(name, requests[i].name) == 0) {
      requests[i].serve(sources, client);
      return;
    }
  }
  client_reply_error(client, "the collector does not know this request.\n"
                             "Use the same heapprof for both.");
}
