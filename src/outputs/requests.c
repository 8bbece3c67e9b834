#include "src/outputs/requests.h"

#include <string.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/model/pprof.h"
#include "src/outputs/output_folder.h"
#include "src/outputs/process_titles.h"
#include "src/outputs/recording_job.h"
#include "src/outputs/symbolize.h"

static struct snapshot_request view_of(const struct client *client) {
  return (struct snapshot_request){.restricted = !client->sees_everyone, .owner = client->uid};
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
                   "live_bytes", (json_int_t)process->held.bytes,        //
                   "peak_bytes", (json_int_t)process->held.peak_bytes,   //
                   "samples", (json_int_t)process->samples.count,        //
                   "interval", (json_int_t)process->interval,            //
                   "age_ns", (json_int_t)(now - min_u64(process->identity.start_time, now)),
                   "out_of_date", process->blind.out_of_date);
}

static void serve_ps(const struct request_sources *sources, struct client *client) {
  struct snapshot_request view = view_of(client);
  json_t *processes = json_array();
  uint64_t now = clock_now();
  ARRAY_EACH(process, sources->heap->processes)
    if ((*process)->state == PROCESS_RUNNING && snapshot_includes(&view, *process))
      json_array_append_new(processes, describe(*process, now));
  reply_with_titles(client, processes, sources->heap, sources->title_worker);
}

struct dump_job {
  struct job job;
  struct client *client;
  struct snapshot *snapshot;
  json_t *reply;
  void *file;
  size_t size;
};

static void encode_dump(struct job *job) {
  struct dump_job *dump = OWNER_OF(job, struct dump_job, job);
  struct profile *profile = snapshot_symbolize(dump->snapshot);
  json_t *comments = json_array();
  ARRAY_EACH(comment, profile->comments)
    json_array_append_new(comments, json_string(*comment));
  dump->reply = json_pack("{s:I, s:o}", "inuse_bytes",
                          (json_int_t)profile_total(profile, INUSE_SPACE), "comments", comments);
  dump->file = pprof_encode(profile, &dump->size);
  profile_free(profile);
}

static void send_dump(struct job *job) {
  struct dump_job *dump = OWNER_OF(job, struct dump_job, job);
  client_reply(dump->client, dump->reply, dump->file, dump->size);
  snapshot_free(dump->snapshot);
  free(dump->file);
  free(dump);
}

// Narrows `view` to the request's "pid", if it has one. Replies with an error if that is unknown.
static bool select_process(const struct request_sources *sources, struct client *client,
                           struct snapshot_request *view) {
  json_int_t pid = json_integer_value(json_object_get(client->request, "pid"));
  if (pid == 0)
    return true;
  const struct process *process = heap_find_pid(sources->heap, (int32_t)pid);
  if (process == NULL || process->pid != pid || !snapshot_includes(view, process))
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
  struct snapshot_request view = view_of(client);
  if (json_is_true(json_object_get(client->request, "peak")))
    view.view = VIEW_PEAK;
  else
    view.older_than =
        (uint64_t)json_integer_value(json_object_get(client->request, "older_than_ns"));
  if (!select_process(sources, client, &view))
    return;
  struct dump_job *dump = NEW(struct dump_job);
  dump->job = (struct job){.run = encode_dump, .done = send_dump};
  dump->client = client;
  dump->snapshot = snapshot_take(sources->heap, &view);
  worker_submit(sources->worker, &dump->job);
}

struct recording_reply {
  struct recording_job job;
  struct client *client;
  void *file;
  size_t size;
};

static void encode_recording(struct recording_job *job, struct recording *recording) {
  struct recording_reply *reply = OWNER_OF(job, struct recording_reply, job);
  reply->file = recording_encode(recording, &reply->size);
}

static void send_recording(struct recording_job *job) {
  struct recording_reply *reply = OWNER_OF(job, struct recording_reply, job);
  client_reply(reply->client, json_object(), reply->file, reply->size);
  free(reply->file);
  free(reply);
}

static void serve_recording(const struct request_sources *sources, struct client *client) {
  struct snapshot_request view = view_of(client);
  if (!select_process(sources, client, &view))
    return;
  struct recording_reply *reply = NEW(struct recording_reply);
  reply->job = (struct recording_job){.use = encode_recording, .done = send_recording};
  reply->client = client;
  recording_job_start(&reply->job, sources->worker, sources->heap, &view);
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
