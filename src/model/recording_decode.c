#include <jansson.h>
#include <string.h>

#include "src/base/gzip.h"
#include "src/model/base64.h"
#include "src/model/pprof.h"
#include "src/model/recording.h"

// Parsed JSON takes some 50 bytes a value.
#define VALUE_LIMIT UINT64_C(40000000)
// These keep sums of times and of bytes within 64 bits.
#define TIME_LIMIT (INT64_C(1) << 60)
#define BYTES_LIMIT (INT64_C(1) << 60)

// The first fault is kept, and every reader returns a harmless value after one.
struct decoder {
  struct recording *out;
  struct progress *progress;
  int64_t cohort_bytes, lifetime_bytes;
  char *problem;
};

static void damaged(struct decoder *decoder, const char *what) {
  if (decoder->problem == NULL)
    decoder->problem = must_format("it is a damaged recording: \"%s\" is missing or wrong", what);
}

static int64_t number(struct decoder *decoder, const json_t *value, int64_t most,
                      const char *what) {
  if (json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= most)
    return json_integer_value(value);
  damaged(decoder, what);
  return 0;
}

static int64_t member(struct decoder *decoder, const json_t *object, const char *key,
                      int64_t most) {
  return number(decoder, json_object_get(object, key), most, key);
}

static const json_t *array(struct decoder *decoder, const json_t *value, size_t most,
                           const char *what) {
  if (json_is_array(value) && json_array_size(value) <= most)
    return value;
  damaged(decoder, what);
  return NULL;
}

static const char *text(struct decoder *decoder, const json_t *object, const char *key) {
  const char *value = json_string_value(json_object_get(object, key));
  if (value == NULL)
    damaged(decoder, key);
  return profile_intern(decoder->out->live, value == NULL ? "" : value);
}

static struct profile *decode_profile(struct decoder *decoder, const json_t *root,
                                      const char *key) {
  progress_step(decoder->progress, "reading stacks", 0, 0);
  const char *encoded = json_string_value(json_object_get(root, key));
  size_t size;
  void *pprof = encoded == NULL || decoder->problem ? NULL : base64_decode(encoded, &size);
  struct profile *profile = pprof == NULL ? NULL : pprof_decode(pprof, size, &decoder->problem);
  free(pprof);
  if (profile == NULL)
    damaged(decoder, key);
  return profile;
}

static struct footprint decode_footprint(struct decoder *decoder, const json_t *in) {
  const int64_t most = INT64_C(1) << 50;
  struct footprint out = {.time = member(decoder, in, "time_ns", TIME_LIMIT),
                          .live = member(decoder, in, "live", BYTES_LIMIT),
                          .level = member(decoder, in, "level", tick_level(TIME_LIMIT)),
                          .last = {.anonymous = member(decoder, in, "anonymous", most),
                                   .files = member(decoder, in, "files", most),
                                   .shared = member(decoder, in, "shared", most),
                                   .swapped = member(decoder, in, "swapped", most),
                                   .highest = member(decoder, in, "highest", most),
                                   .main_stack = member(decoder, in, "main_stack", most),
                                   .thread_stacks = member(decoder, in, "thread_stacks", most)}};
  const json_t *rss = array(decoder, json_object_get(in, "rss"), HISTORY_TICKS, "rss");
  for (size_t i = 0; i < json_array_size(rss); i++)
    ARRAY_ADD(out.rss, number(decoder, json_array_get(rss, i), 3 * most, "rss"));
  return out;
}

static void decode_process(struct decoder *decoder, const json_t *in) {
  struct recorded_process out = {
      .pid = (int32_t)member(decoder, in, "pid", INT32_MAX),
      .name = text(decoder, in, "name"),
      .command = text(decoder, in, "command"),
      .ending = json_is_null(json_object_get(in, "ending")) ? NULL : text(decoder, in, "ending"),
      .since = member(decoder, in, "since_ns", TIME_LIMIT),
      .duration = member(decoder, in, "duration_ns", TIME_LIMIT),
      .interval = member(decoder, in, "interval", BYTES_LIMIT),
      .peak_bytes = member(decoder, in, "peak_bytes", INT64_MAX),
      .own_allocator = json_is_true(json_object_get(in, "own_allocator")),
      .footprint = decode_footprint(decoder, json_object_get(in, "memory"))};
  out.level = member(decoder, in, "level", tick_level(out.duration) + RECORDING_EXTRA_LEVELS);
  if (out.level < tick_level(out.duration))
    damaged(decoder, "level");
  ARRAY_ADD(decoder->out->processes, out);
}

static int64_t counted_bytes(struct decoder *decoder, const json_t *value, int64_t *total) {
  int64_t bytes = number(decoder, value, BYTES_LIMIT - *total, "histories");
  *total += bytes;
  return bytes;
}

static struct sample_history decode_history(struct decoder *decoder, const json_t *in) {
  if (json_is_null(in))
    return (struct sample_history){0};
  int64_t last_process = (int64_t)decoder->out->processes.count - 1;
  uint32_t process = number(decoder, json_array_get(in, 0), last_process, "histories");
  const json_t *cohorts = array(decoder, json_array_get(in, 1), SIZE_MAX, "histories");
  const json_t *lifetimes = array(decoder, json_array_get(in, 2), LIFETIME_CLASSES, "histories");
  if (decoder->problem != NULL)
    return (struct sample_history){0};

  struct history *history = history_new(decoder->out->processes.items[process].level);
  for (size_t i = 0; i < json_array_size(cohorts); i += 3) {
    struct cohort cohort = {
        .born = number(decoder, json_array_get(cohorts, i), HISTORY_TICKS - 1, "histories"),
        .died = number(decoder, json_array_get(cohorts, i + 1), STILL_LIVE, "histories"),
        .bytes = counted_bytes(decoder, json_array_get(cohorts, i + 2), &decoder->cohort_bytes)};
    if (cohort.died >= HISTORY_TICKS && cohort.died != STILL_LIVE)
      damaged(decoder, "histories");
    else
      history_add_cohort(&history, cohort);
  }
  for (size_t i = 0; i < json_array_size(lifetimes); i++)
    history->lifetimes[i] =
        counted_bytes(decoder, json_array_get(lifetimes, i), &decoder->lifetime_bytes);
  return (struct sample_history){history, process};
}

static void decode_root(struct decoder *decoder, const json_t *root) {
  struct recording *out = decoder->out;
  out->live = decode_profile(decoder, root, "live");
  out->peak = decode_profile(decoder, root, "peak");
  if (decoder->problem != NULL)
    return;
  out->finished = json_is_true(json_object_get(root, "finished"));
  out->duration = member(decoder, root, "duration_ns", TIME_LIMIT);
  out->peak_time = member(decoder, root, "peak_ns", TIME_LIMIT);
  const json_t *processes =
      array(decoder, json_object_get(root, "processes"), SIZE_MAX, "processes");
  for (size_t i = 0; i < json_array_size(processes) && decoder->problem == NULL; i++)
    decode_process(decoder, json_array_get(processes, i));
  const json_t *histories = json_object_get(root, "histories");
  if (json_array_size(histories) != out->live->samples.count)
    damaged(decoder, "histories");
  for (size_t i = 0; i < json_array_size(histories) && decoder->problem == NULL; i++)
    ARRAY_ADD(out->histories, decode_history(decoder, json_array_get(histories, i)));
}

static char *problem_with_header(const json_t *root) {
  const char *format = json_string_value(json_object_get(root, "format"));
  json_int_t version = json_integer_value(json_object_get(root, "version"));
  if (format == NULL || strcmp(format, RECORDING_FORMAT) != 0 || version < 1)
    return must_copy_text("it is JSON, but not a heapprof recording");
  if (version > RECORDING_VERSION)
    return must_format("it is a recording of version %lld, and this heapprof reads up to version "
                       "%d; it needs a newer heapprof",
                       version, RECORDING_VERSION);
  return NULL;
}

static char *decode_json(const char *json, size_t size, struct recording *out,
                         struct progress *progress) {
  uint64_t values = 0;
  for (size_t i = 0; i < size; i++)
    values += json[i] == ',' || json[i] == '[' ? 1 : json[i] == '{' || json[i] == ':' ? 4 : 0;
  if (values > VALUE_LIMIT)
    return must_format("it holds over %lu values, which is the limit", VALUE_LIMIT);
  json_error_t error;
  json_t *root = json_loadb(json, size, 0, &error);
  if (root == NULL)
    return must_format("its JSON is truncated or damaged at byte %d", error.position);
  struct decoder decoder = {.out = out, .progress = progress, .problem = problem_with_header(root)};
  if (decoder.problem == NULL)
    decode_root(&decoder, root);
  json_decref(root);
  return decoder.problem;
}

struct recording *recording_decode(const void *data, size_t size, struct progress *progress,
                                   char **problem) {
  char *raw = gzip_unpack(data, size, &size, problem);
  if (raw == NULL)
    return NULL;
  struct recording *recording = recording_new(NULL, NULL);
  *problem = NULL;
  progress_step(progress, "reading", 0, 0);
  if (size > 0 && *raw == '{') // as protobuf, that would start a group, which pprof has none of
    *problem = decode_json(raw, size, recording, progress);
  else
    recording->live = pprof_decode(raw, size, problem);
  free(raw);
  if (*problem == NULL)
    return recording;
  recording_free(recording);
  return NULL;
}
