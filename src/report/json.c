#include "src/report/json.h"

#include "src/analysis/names.h"
#include "src/analysis/rss.h"
#include "src/analysis/timeline.h"
#include "src/report/phrases.h"
#include "src/report/report.h"

enum {
  REPORT_VERSION = 1,
  EXPLAINED_PROCESSES = 32,
  PAGE_SITES = 500,
  PAGE_SHARE = 1000, // a site with this part of any total is on the page, whatever its rank
  DUMP_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(9),
};

static int write_for_page(const char *text, size_t size, void *out) {
  for (size_t i = 0; i < size; i++)
    if (text[i] == '<')
      fputs_unlocked("\\u003c", out);
    else
      putc_unlocked(text[i], out);
  return 0;
}

static void dump(FILE *out, json_t *value, enum json_use use, size_t flags) {
  if (use == JSON_FOR_PAGE)
    json_dump_callback(value, write_for_page, out, flags | DUMP_FLAGS | JSON_COMPACT);
  else
    json_dumpf(value, out, flags | DUMP_FLAGS);
  json_decref(value);
}

void json_write(FILE *out, json_t *value, enum json_use use) {
  dump(out, value, use, 0);
}

// A long list is written an item at a time, so that it is never whole in memory.
static void begin_sites(FILE *out, json_t *head, enum json_use use) {
  fputc('{', out);
  dump(out, head, use, JSON_EMBED);
  fputs(", \"sites\": [", out);
}

static void write_site(FILE *out, json_t *site, size_t index, enum json_use use) {
  fputs(index == 0 ? "\n" : ",\n", out);
  json_write(out, site, use);
}

static void end_sites(FILE *out) {
  fputs("\n]}\n", out);
}

static double seconds(uint64_t nanoseconds) {
  return (double)nanoseconds / SECOND;
}

static json_t *series(const double *values, int count) {
  json_t *array = json_array();
  for (int i = 0; i < count; i++)
    json_array_append_new(array, json_integer(llround(values[i])));
  return array;
}

static json_t *warnings_of(const struct analysis *analysis) {
  json_t *warnings = json_array();
  if (!analysis->recording->finished)
    json_array_append_new(warnings, json_string(UNFINISHED_WARNING));
  ARRAY_EACH(warning, analysis->warnings)
    json_array_append_new(warnings, json_string(*warning));
  return warnings;
}

static json_t *identity_of(const struct call_site *site) {
  const struct source_frame *frame = &site->witness.frame;
  return json_pack("{ss ss ss si ss ss}", "name", site->name, "function", frame->source->function,
                   "file", frame->source->file, "line", frame->source->line, "module",
                   frame->module, "place", site->place);
}

// `live_bytes` is that of the moment shown.
static void add_amounts(json_t *object, const struct analysis *analysis,
                        const struct estimate *bytes) {
  bool has_peak = analysis->recording->peak != NULL;
  json_object_update_new(
      object,
      json_pack("{sI sI so so sI sI}", "live_bytes", bytes[analysis->shown].bytes, "error_bytes",
                estimate_error(bytes[analysis->shown]), "peak_bytes",
                has_peak ? json_integer(bytes[PEAK].bytes) : json_null(), "peak_error_bytes",
                has_peak ? json_integer(estimate_error(bytes[PEAK])) : json_null(),
                "allocated_bytes", bytes[ALLOCATED].bytes, "allocated_error_bytes",
                estimate_error(bytes[ALLOCATED])));
}

static json_t *stack_of(const struct witness *witness) {
  json_t *stack = json_array();
  struct source_frame frame;
  for (struct frame_cursor cursor = {0};
       frame_next(witness->profile, witness->sample, &cursor, &frame);) {
    char *name = name_bare(frame.source->function), *place = frame_place(frame);
    json_array_append_new(stack, json_pack("{ss ss}", "name", name, "place", place));
    free(name);
    free(place);
  }
  return stack;
}

static void add_history(json_t *object, const struct timeline *timeline,
                        const struct call_site *site) {
  struct block_ages ages = timeline_ages(timeline, site);
  json_t *live = json_array(), *freed = json_array();
  for (int part = 0; part < AGE_PARTS; part++)
    json_array_append_new(live, json_integer(ages.live[part]));
  for (int class = 0; class < LIFETIME_CLASSES; class ++)
    json_array_append_new(freed, json_integer(ages.freed[class]));
  double bytes[HISTORY_TICKS];
  timeline_site(timeline, site, bytes);
  json_object_update_new(object, json_pack("{so so so}", "live_bytes_by_age", live,
                                           "freed_bytes_by_lifetime", freed, "timeline",
                                           series(bytes, course_ticks(&timeline->axis))));
}

static json_t *site_of(const struct timeline *timeline, const struct call_site *site) {
  const struct analysis *analysis = timeline->analysis;
  const struct judgement *judgement = &site->judgement;
  json_t *object = identity_of(site);
  char *advice = judgement->verdict == UNKNOWN
                     ? verdict_advice(judgement, analysis->recording->live->period)
                     : NULL;
  json_object_update_new(
      object, json_pack("{ss ss? sf sf sb sI}", "verdict", verdict_names[judgement->verdict],
                        "advice", advice, "bytes_per_second", judgement->rate.bytes_per_second,
                        "error_bytes_per_second", judgement->rate.error, "freed_at_exit",
                        judgement->freed_at_exit, "live_objects", site->objects));
  free(advice);
  add_amounts(object, analysis, site->bytes);
  if (recording_has_timeline(analysis->recording))
    add_history(object, timeline, site);
  json_object_set_new(object, "folded_frames", json_integer(site->witness.folded));
  json_object_set_new(object, "stack", stack_of(&site->witness));
  return object;
}

static json_t *rss_of(const struct analysis *analysis, const struct recorded_process *process) {
  struct rss_split split = rss_split_of(analysis, process);
  const struct footprint *footprint = &process->footprint;
  json_t *object = json_pack(
      "{si ss sf sI sI sI sI sI sI}", "pid", process->pid, "name", process->name, "seconds",
      seconds(process->since + footprint->time), "rss_bytes", split.total, "highest_rss_bytes",
      footprint->last.highest, "live_bytes", split.live, "error_bytes", split.live_error,
      "not_resident_bytes", split.not_resident, "swapped_bytes", footprint->last.swapped);
  for (int part = 0; part < RSS_PART_COUNT; part++)
    json_object_set_new(object, rss_part_names[part].key, json_integer(split.parts[part]));
  return object;
}

static void add_processes(json_t *head, const struct analysis *analysis) {
  json_t *processes = json_array(), *memory = json_array();
  ARRAY_EACH(in, analysis->recording->processes)
    if (analysis_has_pid(analysis, in->pid))
      json_array_append_new(processes,
                            json_pack("{si ss ss ss? sf sf sI}", "pid", in->pid, "name", in->name,
                                      "command", in->command, "ending", in->ending, "start_seconds",
                                      seconds(in->since), "duration_seconds", seconds(in->duration),
                                      "peak_bytes", in->peak_bytes));
  const struct recorded_process *largest[EXPLAINED_PROCESSES];
  size_t count = rss_largest_processes(analysis, largest, EXPLAINED_PROCESSES);
  for (size_t i = 0; i < count; i++)
    json_array_append_new(memory, rss_of(analysis, largest[i]));
  json_object_set_new(head, "processes", processes);
  json_object_set_new(head, "memory", memory);
}

static json_t *timeline_as_json(const struct timeline *timeline) {
  int ticks = course_ticks(&timeline->axis);
  double live[HISTORY_TICKS] = {0}, bytes[HISTORY_TICKS];
  ARRAY_EACH(site, timeline->analysis->sites) {
    timeline_site(timeline, *site, bytes);
    for (int tick = 0; tick < ticks; tick++)
      live[tick] += bytes[tick];
  }
  json_t *times = json_array();
  for (int tick = 0; tick < ticks; tick++)
    json_array_append_new(
        times, json_real(seconds(timeline->start) + course_seconds(&timeline->axis, tick)));
  timeline_rss(timeline, bytes);
  return json_pack("{sf so so so}", "start_seconds", seconds(timeline->start), "seconds", times,
                   "live_bytes", series(live, ticks), "rss_bytes", series(bytes, ticks));
}

static json_t *head_of(const struct timeline *timeline) {
  const struct analysis *analysis = timeline->analysis;
  const struct recording *recording = analysis->recording;
  const struct recorded_process *main = analysis_main_process(analysis);
  bool timed = recording_has_timeline(recording);
  json_t *head =
      json_pack("{ss si ss? ss sb so ss ss sI sI sf so sI}", "format", REPORT_FORMAT, "version",
                REPORT_VERSION, "command", main != NULL ? main->command : NULL, "headline",
                phrase_headline(analysis).text, "finished", recording->finished, "warnings",
                warnings_of(analysis), "grouped_by", grouping_names[analysis->options.by], "moment",
                analysis->shown == PEAK ? "peak" : "end", "interval", recording->live->period,
                "unix_seconds", recording->live->time_nanos / (int64_t)SECOND, "duration_seconds",
                seconds(recording->duration), "peak_seconds",
                timed ? json_real(seconds(recording->peak_time)) : json_null(), "site_count",
                analysis->sites.count);
  add_amounts(head, analysis, analysis->total);
  add_processes(head, analysis);
  json_object_set_new(head, "timeline", timed ? timeline_as_json(timeline) : json_null());
  return head;
}

static bool is_on_page(const struct analysis *analysis, size_t rank) {
  const struct call_site *site = analysis->sites.items[rank];
  bool matters = rank < PAGE_SITES || site->judgement.verdict == GROWING;
  for (int measure = 0; measure < MEASURE_COUNT; measure++)
    matters |= site->bytes[measure].bytes > analysis->total[measure].bytes / PAGE_SHARE;
  return matters;
}

void json_write_report(FILE *out, const struct analysis *analysis, size_t top, enum json_use use) {
  struct timeline timeline = timeline_of(analysis);
  begin_sites(out, head_of(&timeline), use);
  size_t count = min_u64(analysis->sites.count, top);
  for (size_t i = 0; i < count; i++) {
    progress_step(analysis->options.progress, "writing call sites", i, count);
    if (use == JSON_FOR_FILE || is_on_page(analysis, i))
      write_site(out, site_of(&timeline, analysis->sites.items[i]), i, use);
  }
  progress_clear(analysis->options.progress);
  end_sites(out);
}

void report_json(FILE *out, const struct analysis *analysis, size_t top) {
  json_write_report(out, analysis, top, JSON_FOR_FILE);
}

static json_t *difference_of(const struct difference *in) {
  json_t *object = in->site != NULL ? identity_of(in->site) : json_object();
  json_object_update_new(object,
                         json_pack("{sI sI sI sI sb}", "before_bytes", in->before, "after_bytes",
                                   in->after, "change_bytes", in->after - in->before, "error_bytes",
                                   in->error, "within_noise", in->within_noise));
  return object;
}

void report_comparison_json(FILE *out, const struct comparison *comparison, size_t top) {
  begin_sites(out,
              json_pack("{ss si ss so so so}", "format", "heapprof-diff", "version", REPORT_VERSION,
                        "grouped_by", grouping_names[comparison->after->options.by],
                        "warnings_before", warnings_of(comparison->before), "warnings_after",
                        warnings_of(comparison->after), "total", difference_of(&comparison->total)),
              JSON_FOR_FILE);
  for (size_t i = 0; i < comparison->sites.count && i < top; i++)
    write_site(out, difference_of(&comparison->sites.items[i]), i, JSON_FOR_FILE);
  end_sites(out);
}
