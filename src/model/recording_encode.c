#include <jansson.h>
#include <string.h>

#include "src/base/gzip.h"
#include "src/model/base64.h"
#include "src/model/pprof.h"
#include "src/model/recording.h"

static json_t *encode_profile(const struct profile *profile) {
  size_t size;
  void *pprof = pprof_encode(profile, &size);
  char *text = base64_encode(pprof, size);
  json_t *value = json_string_nocheck(text);
  free(text);
  free(pprof);
  return value;
}

static json_t *encode_numbers(const int64_t *numbers, size_t count) {
  json_t *array = json_array();
  for (size_t i = 0; i < count; i++)
    json_array_append_new(array, json_integer(numbers[i]));
  return array;
}

static json_t *encode_footprint(const struct footprint *in) {
  const struct rss *last = &in->last;
  return json_pack("{sI sI sI sI sI sI sI sI sI si so}", "time_ns", in->time, "live", in->live,
                   "anonymous", last->anonymous, "files", last->files, "shared", last->shared,
                   "swapped", last->swapped, "highest", last->highest, "main_stack",
                   last->main_stack, "thread_stacks", last->thread_stacks, "level", in->level,
                   "rss", encode_numbers(in->rss.items, in->rss.count));
}

static json_t *encode_process(const struct recorded_process *in) {
  return json_pack("{si ss ss ss? sI sI si sI sI sb so}", "pid", in->pid, "name", in->name,
                   "command", in->command, "ending", in->ending, "since_ns", in->since,
                   "duration_ns", in->duration, "level", in->level, "interval", in->interval,
                   "peak_bytes", in->peak_bytes, "own_allocator", in->own_allocator, "memory",
                   encode_footprint(&in->footprint));
}

static json_t *encode_history(const struct sample_history *in) {
  const struct history *history = in->history;
  if (history == NULL)
    return json_null();
  json_t *cohorts = json_array();
  for (size_t i = 0; i < history->count; i++) {
    json_array_append_new(cohorts, json_integer(history->cohorts[i].born));
    json_array_append_new(cohorts, json_integer(history->cohorts[i].died));
    json_array_append_new(cohorts, json_integer(history->cohorts[i].bytes));
  }
  size_t classes = LIFETIME_CLASSES;
  while (classes > 0 && history->lifetimes[classes - 1] == 0)
    classes--;
  return json_pack("[ioo]", in->process, cohorts, encode_numbers(history->lifetimes, classes));
}

struct buffer {
  ARRAY(char) bytes;
};

static int append(const char *text, size_t size, void *context) {
  struct buffer *buffer = context;
  ARRAY_RESERVE(buffer->bytes, buffer->bytes.count + size);
  memcpy(buffer->bytes.items + buffer->bytes.count, text, size);
  buffer->bytes.count += size;
  return 0;
}

void *recording_encode(const struct recording *in, size_t *size) {
  json_t *processes = json_array(), *histories = json_array();
  ARRAY_EACH(process, in->processes)
    json_array_append_new(processes, encode_process(process));
  ARRAY_EACH(entry, in->histories)
    json_array_append_new(histories, encode_history(entry));
  json_t *root = json_pack("{ss si sb sI sI so so so so}", "format", RECORDING_FORMAT, "version",
                           RECORDING_VERSION, "finished", in->finished, "duration_ns", in->duration,
                           "peak_ns", in->peak_time, "processes", processes, "histories", histories,
                           "live", encode_profile(in->live), "peak", encode_profile(in->peak));
  struct buffer text = {0};
  json_dump_callback(root, append, &text, JSON_COMPACT);
  json_decref(root);
  void *packed = gzip_pack(text.bytes.items, text.bytes.count, size);
  free(text.bytes.items);
  return packed;
}
