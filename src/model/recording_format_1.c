// Imports recording format 1: JSON, with two pprof profiles in it. docs/reference/recording.md
// describes it.
#include <jansson.h>
#include <signal.h>
#include <string.h>

#include "src/base/text.h"
#include "src/common/hash.h"
#include "src/model/limits.h"
#include "src/model/merge.h"
#include "src/model/pprof.h"
#include "src/model/recording_formats.h"

// Parsed JSON takes some 50 bytes a value.
#define VALUE_LIMIT UINT64_C(40000000)

enum { TICKS = 128, NEVER_FREED = 255, HIGHEST_LEVEL = 29 };

// Only the first error is kept. Helpers return a safe default for a bad value, so callers need not
// check each one.
struct importer {
  struct recording *out;
  struct map by_label;  // from a pid and name to the index of such a process, plus one
  int64_t last_process; // of those that the file lists
  int64_t cohort_bytes;
  char *problem;
};

static void damaged(struct importer *importer, const char *what) {
  if (importer->problem == NULL)
    importer->problem = must_format("it is a damaged recording: \"%s\" is missing or wrong", what);
}

static int64_t number(struct importer *importer, const json_t *value, int64_t most,
                      const char *what) {
  if (json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= most)
    return json_integer_value(value);
  damaged(importer, what);
  return 0;
}

static int64_t member(struct importer *importer, const json_t *object, const char *key,
                      int64_t most) {
  return number(importer, json_object_get(object, key), most, key);
}

static const json_t *array(struct importer *importer, const json_t *value, size_t most,
                           const char *what) {
  if (json_is_array(value) && json_array_size(value) <= most)
    return value;
  damaged(importer, what);
  return NULL;
}

static const char *text(struct importer *importer, const json_t *object, const char *key) {
  const char *value = json_string_value(json_object_get(object, key));
  if (value == NULL)
    damaged(importer, key);
  return value == NULL ? "" : value;
}

static struct recording *import_profile(struct importer *importer, const json_t *root,
                                        const char *key) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const char *base64 = text(importer, root, key);
  size_t length = strspn(base64, digits), size = 0;
  if (base64[length + strspn(base64 + length, "=")] != '\0')
    damaged(importer, key);
  if (importer->problem != NULL)
    return NULL;
  uint8_t *bytes = must_alloc(length / 4 + 1, 3);
  for (uint32_t i = 0, group = 0, bits = 0; i < length; i++) {
    group = group << 6 | (uint32_t)(strchr(digits, base64[i]) - digits);
    if ((bits += 6) >= 8)
      bytes[size++] = (uint8_t)(group >> (bits -= 8));
  }
  struct recording *profile = pprof_decode(bytes, size, &importer->problem);
  free(bytes);
  return profile;
}

static struct ending import_ending(const char *phrase) {
  static const struct {
    const char *phrase;
    struct ending ending;
  } fixed[] = {{"exited", {ENDING_EXITED, CODE_UNKNOWN}},
               {"was killed by the OOM killer", {ENDING_OOM_KILLED, SIGKILL}},
               {"was probably killed by the OOM killer", {ENDING_OOM_KILLED, CODE_UNKNOWN}},
               {"was replaced by exec", {ENDING_REPLACED, CODE_UNKNOWN}},
               {"was dropped by the collector", {ENDING_DROPPED, CODE_UNKNOWN}}};
  static const char exited[] = "exited with status ", killed[] = "was killed by SIG";
  for (size_t i = 0; i < COUNT_OF(fixed); i++)
    if (strcmp(phrase, fixed[i].phrase) == 0)
      return fixed[i].ending;
  if (starts_with(phrase, exited))
    return (struct ending){ENDING_EXITED, (int)strtol(phrase + strlen(exited), NULL, 10)};
  if (!starts_with(phrase, killed))
    return (struct ending){ENDING_UNKNOWN, CODE_UNKNOWN};
  int signal = 1;
  while (sigabbrev_np(signal) != NULL && strcmp(sigabbrev_np(signal), phrase + strlen(killed)) != 0)
    signal++;
  return (struct ending){ENDING_SIGNALLED, signal};
}

// Only the last reading has its parts. The others are one total for each tick, from its start.
static void import_memory(struct importer *importer, const json_t *in,
                          struct recorded_process *out) {
  out->rss = (struct rss){.anonymous = member(importer, in, "anonymous", RSS_LIMIT / 4),
                          .files = member(importer, in, "files", RSS_LIMIT / 4),
                          .shared = member(importer, in, "shared", RSS_LIMIT / 4),
                          .swapped = member(importer, in, "swapped", RSS_LIMIT),
                          .highest = member(importer, in, "highest", RSS_LIMIT),
                          .stack_size = member(importer, in, "main_stack", RSS_LIMIT / 4)};
  out->most_anonymous = out->rss.anonymous;
  struct rss_reading last = {.time = member(importer, in, "time_ns", TIME_LIMIT),
                             .total = rss_total(&out->rss),
                             .anonymous = out->rss.anonymous,
                             .swapped = out->rss.swapped,
                             .heap = member(importer, in, "live", BYTES_LIMIT),
                             .shared = out->rss.shared};
  last.parts[PART_BLOCKS] = (int64_t)min_u64(last.heap, RSS_LIMIT);
  last.parts[PART_STACKS] =
      out->rss.stack_size + member(importer, in, "thread_stacks", RSS_LIMIT / 4);
  uint64_t tick = FINEST_TICK << member(importer, in, "level", HIGHEST_LEVEL);
  const json_t *totals = array(importer, json_object_get(in, "rss"), TICKS, "rss");
  for (size_t i = 0; i < json_array_size(totals); i++) {
    struct rss_reading reading = {.time = min_u64(i * tick, last.time),
                                  .total =
                                      number(importer, json_array_get(totals, i), RSS_LIMIT, "rss"),
                                  .anonymous = RSS_UNKNOWN,
                                  .heap = RSS_UNKNOWN};
    if (reading.total > 0)
      ARRAY_ADD(out->readings, reading);
  }
  if (json_array_size(totals) > 0)
    ARRAY_ADD(out->readings, last);
}

static uint64_t label_hash(const struct recorded_process *process) {
  return hash_mix(hash_add(hash_bytes(process->name, strlen(process->name)), process->pid));
}

static void import_process(struct importer *importer, const json_t *in) {
  struct recorded_process out = {.pid = (int32_t)member(importer, in, "pid", INT32_MAX),
                                 .name = text(importer, in, "name"),
                                 .command = text(importer, in, "command"),
                                 .start = member(importer, in, "since_ns", TIME_LIMIT),
                                 .duration = member(importer, in, "duration_ns", TIME_LIMIT),
                                 .tick = FINEST_TICK
                                         << member(importer, in, "level", HIGHEST_LEVEL),
                                 .interval = member(importer, in, "interval", BYTES_LIMIT),
                                 .peak_bytes = member(importer, in, "peak_bytes", BYTES_LIMIT)};
  if (out.tick < longest_tick(out.duration, 0))
    damaged(importer, "level");
  if (!json_is_null(json_object_get(in, "ending")))
    out.ending = import_ending(text(importer, in, "ending"));
  import_memory(importer, json_object_get(in, "memory"), &out);
  recording_add_process(importer->out, &out);
  free(out.readings.items);
  // With no count, as its warning is among the profile's comments.
  if (json_is_true(json_object_get(in, "own_allocator")))
    recording_add_gap(importer->out,
                      &(struct gap){.reason = GAP_OWN_ALLOCATOR, .pid = out.pid, .name = out.name});
}

// A sample's labels do not tell one image of a pid from the next: take the latest that had begun.
static void index_processes(struct importer *importer, uint64_t moment) {
  map_clear(&importer->by_label);
  for (int late = 0; late < 2; late++) {
    for (size_t i = importer->out->processes.count; i-- > 0;) {
      const struct recorded_process *process = &importer->out->processes.items[i];
      if ((late || (uint64_t)process->start <= moment) &&
          map_find(&importer->by_label, label_hash(process), NULL, NULL) == NULL)
        map_add(&importer->by_label, label_hash(process), (void *)(i + 1));
    }
  }
}

static uint32_t process_labelled(struct importer *importer, const struct recorded_process *label) {
  uintptr_t found = (uintptr_t)map_find(&importer->by_label, label_hash(label), NULL, NULL);
  if (found == 0) {
    found = recording_add_process(importer->out, label) + 1;
    map_add(&importer->by_label, label_hash(label), (void *)found);
  }
  return (uint32_t)found - 1;
}

static void import_history(struct importer *importer, const json_t *in, struct row *row) {
  row->process = number(importer, json_array_get(in, 0), importer->last_process, "histories");
  const json_t *numbers = array(importer, json_array_get(in, 1), SIZE_MAX, "histories");
  const json_t *lifetimes = array(importer, json_array_get(in, 2), LIFETIME_CLASSES, "histories");
  uint64_t tick = row_process(importer->out, row)->tick;
  ARRAY(struct cohort) cohorts = {0};
  for (size_t i = 0; i < json_array_size(numbers); i += 3) {
    uint64_t born = number(importer, json_array_get(numbers, i), TICKS - 1, "histories");
    uint64_t died = number(importer, json_array_get(numbers, i + 1), NEVER_FREED, "histories");
    int64_t bytes = number(importer, json_array_get(numbers, i + 2),
                           BYTES_LIMIT - importer->cohort_bytes, "histories");
    if (died >= TICKS && died != NEVER_FREED)
      damaged(importer, "histories");
    importer->cohort_bytes += bytes;
    ARRAY_ADD(cohorts,
              (struct cohort){born * tick, died == NEVER_FREED ? STILL_LIVE : died * tick, bytes});
  }
  row->timeline = timeline_of_cohorts(cohorts.items, cohorts.count);
  free(cohorts.items);
  for (size_t i = 0; i < json_array_size(lifetimes); i++)
    timeline_add_lifetime(&row->timeline, i,
                          number(importer, json_array_get(lifetimes, i), BYTES_LIMIT, "histories"));
}

// `histories` is NULL for the profile of the peak.
static void import_rows(struct importer *importer, const struct recording *profile,
                        const json_t *histories) {
  struct recording *out = importer->out;
  struct transfer transfer = {.from = profile};
  index_processes(importer, histories != NULL ? UINT64_MAX : out->peak_time);
  for (size_t i = 0; i < profile->rows.count && importer->problem == NULL; i++) {
    struct row row = profile->rows.items[i];
    row.process = process_labelled(importer, row_process(profile, &row));
    row.stack = transfer_stack(&transfer, out, row.stack);
    if (histories == NULL) {
      memset(row.amounts, 0, sizeof row.amounts);
      row.amounts[AT_PEAK] = profile->rows.items[i].amounts[LIVE];
    } else if (!json_is_null(json_array_get(histories, i))) {
      import_history(importer, json_array_get(histories, i), &row);
    }
    out->processes.items[row.process].forked |= row.inherited;
    if (row.inherited && !process_is_running(row_process(out, &row)))
      row.amounts[AT_EXIT] = (struct amount){0, 0};
    recording_add_row(out, &row);
    timeline_release(row.timeline);
  }
  transfer_end(&transfer);
}

static void import_all(struct importer *importer, const json_t *root, const struct recording *live,
                       const struct recording *peak) {
  struct recording *out = importer->out;
  out->finished = json_is_true(json_object_get(root, "finished"));
  out->wall_time = live->wall_time;
  out->interval = live->interval;
  out->duration = member(importer, root, "duration_ns", TIME_LIMIT);
  out->peak_time = member(importer, root, "peak_ns", TIME_LIMIT);
  ARRAY_EACH(gap, live->gaps)
    recording_add_gap(out, gap);
  const json_t *processes =
      array(importer, json_object_get(root, "processes"), SIZE_MAX, "processes");
  for (size_t i = 0; i < json_array_size(processes) && importer->problem == NULL; i++)
    import_process(importer, json_array_get(processes, i));
  importer->last_process = (int64_t)out->processes.count - 1;
  const json_t *histories =
      array(importer, json_object_get(root, "histories"), SIZE_MAX, "histories");
  if (json_array_size(histories) != live->rows.count)
    damaged(importer, "histories");
  import_rows(importer, live, histories);
  import_rows(importer, peak, NULL);
}

static char *problem_with_header(const json_t *root) {
  const char *format = json_string_value(json_object_get(root, "format"));
  json_int_t version = json_integer_value(json_object_get(root, "version"));
  if (format != NULL && strcmp(format, RECORDING_FORMAT) == 0 && version > RECORDING_VERSION)
    return recording_is_too_new((uint64_t)version);
  if (format == NULL || strcmp(format, RECORDING_FORMAT) != 0 || version != 1)
    return must_copy_text("it is JSON, but not a heapprof recording");
  return NULL;
}

static json_t *parse(const char *json, size_t size, char **problem) {
  uint64_t values = 0;
  for (size_t i = 0; i < size; i++)
    values += json[i] == ',' || json[i] == '[' ? 1 : json[i] == '{' || json[i] == ':' ? 4 : 0;
  json_error_t error;
  json_t *root = values > VALUE_LIMIT ? NULL : json_loadb(json, size, 0, &error);
  if (values > VALUE_LIMIT)
    *problem = must_format("it holds over %lu values, which is the limit", VALUE_LIMIT);
  else if (root == NULL)
    *problem = must_format("its JSON is truncated or damaged at byte %d", error.position);
  else
    *problem = problem_with_header(root);
  return root;
}

struct recording *recording_decode_format_1(const char *json, size_t size, char **problem) {
  struct importer importer = {.out = recording_new()};
  json_t *root = parse(json, size, &importer.problem);
  struct recording *live = import_profile(&importer, root, "live");
  struct recording *peak = import_profile(&importer, root, "peak");
  if (live != NULL && peak != NULL)
    import_all(&importer, root, live, peak);
  recording_free(live);
  recording_free(peak);
  json_decref(root);
  map_clear(&importer.by_label);
  *problem = importer.problem;
  struct recording *recording = recording_if_sound(importer.out, problem);
  if (recording != NULL) { // merges each peak row with the live row of the same labels
    struct merge merge = merge_begin(recording, DETAIL_ALL);
    merge_end(&merge);
  }
  return recording;
}
