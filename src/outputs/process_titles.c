#include "src/outputs/process_titles.h"

#include "src/base/text.h"
#include "src/linux/host_process.h"

struct titles_job {
  struct job job;
  struct client *client;
  json_t *processes;
  ARRAY(struct host_identity) hosts; // in the same order
};

static void read_titles(struct job *job) {
  struct titles_job *titles = OWNER_OF(job, struct titles_job, job);
  for (size_t i = 0; i < titles->hosts.count; i++) {
    char title[WIRE_COMMAND_SIZE];
    if (!host_process_title(&titles->hosts.items[i], title, sizeof title))
      continue;
    char *clean = text_clean(title);
    json_object_set_new(json_array_get(titles->processes, i), "command", json_string(clean));
    free(clean);
  }
}

static void reply(struct job *job) {
  struct titles_job *titles = OWNER_OF(job, struct titles_job, job);
  client_reply(titles->client, json_pack("{s:o}", "processes", titles->processes), NULL, 0);
  free(titles->hosts.items);
  free(titles);
}

void reply_with_titles(struct client *client, json_t *processes, struct heap *heap,
                       struct worker *worker) {
  struct titles_job *titles = NEW(struct titles_job);
  *titles = (struct titles_job){
      .job = {.run = read_titles, .done = reply}, .client = client, .processes = processes};
  for (size_t i = 0; i < json_array_size(processes); i++) {
    const json_t *entry = json_array_get(processes, i);
    const struct process *process =
        heap_find_pid(heap, (int32_t)json_integer_value(json_object_get(entry, "pid")));
    // A process in a pid namespace that we cannot see may share its number with another.
    bool is_it =
        process != NULL && process->owner == json_integer_value(json_object_get(entry, "uid"));
    ARRAY_ADD(titles->hosts, is_it ? process->identity : (struct host_identity){0});
  }
  worker_submit(worker, &titles->job);
}
