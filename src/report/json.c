#include "src/report/json.h"

#include "src/analysis/chart.h"
#include "src/report/advice.h"
#include "src/report/answer.h"
#include "src/report/report.h"

enum {
  REPORT_VERSION = 1,
  EXPLAINED_PROCESSES = 32,
  PAGE_SITES = 500,
  PAGE_SHARE = 1000, // a site with over 1/PAGE_SHARE of any total is always on the page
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

static double seconds(int64_t nanoseconds) {
  return (double)nanoseconds / SECOND;
}

// The value at the end of each tick.
static json_t *series(const struct axis *axis, const double *values) {
  json_t *array = json_array();
  for (int point = 1; point <= axis->last; point++)
    json_array_append_new(array, json_integer(llround(values[point])));
  return array;
}

// Frees the sentences.
static json_t *sentences_json(sentence_list sentences) {
  json_t *array = json_array();
  ARRAY_EACH(sentence, sentences)
    json_array_append_new(array, json_string(*sentence));
  sentences_free(&sentences);
  return array;
}

static json_t *identity_of(const struct analysis *analysis, const struct call_site *site) {
  const struct source_line *source = site->call->source;
  char *place = call_site_place(analysis, site);
  json_t *object =
      json_pack("{ss ss ss si ss ss}", "name", site->name, "function", source->function, "file",
                source->file, "line", source->line, "module", site->call->module, "place", place);
  free(place);
  return object;
}

static void add_amount(json_t *object, const struct analysis *analysis, const char *key,
                       const char *error_key, const struct estimate *bytes) {
  bool has_error = bytes != NULL && analysis_knows_errors(analysis);
  json_object_set_new(object, key, bytes != NULL ? json_integer(bytes->bytes) : json_null());
  json_object_set_new(object, error_key,
                      has_error ? json_integer(estimate_error(*bytes)) : json_null());
}

// `live_bytes` is that of the moment shown.
static void add_amounts(json_t *object, const struct analysis *analysis,
                        const struct estimate *bytes) {
  const struct recording *recording = analysis->recording;
  add_amount(object, analysis, "live_bytes", "error_bytes", &bytes[analysis->shown]);
  add_amount(object, analysis, "live_together_bytes", "live_together_error_bytes", &bytes[LIVE]);
  add_amount(object, analysis, "peak_bytes", "peak_error_bytes",
             recording->has_timeline ? &bytes[AT_PEAK] : NULL);
  add_amount(object, analysis, "allocated_bytes", "allocated_error_bytes",
             recording->has_allocated ? &bytes[ALLOCATED] : NULL);
}

static const char *known(const char *text) {
  return *text != '\0' ? text : NULL;
}

static json_t *call_json(const struct call *call, bool is_brief) {
  if (call == NULL)
    return json_null();
  char *place = call_place(call);
  json_t *object = json_pack("{ss ss}", "name", call->function->name, "place", place);
  free(place);
  if (call->function->label != call->function->name)
    json_object_set_new(object, "label", json_string(call->function->label));
  if (!is_brief)
    json_object_update_new(
        object, json_pack("{ss? so ss?}", "file", known(call->source->file), "line",
                          call->source->line > 0 ? json_integer(call->source->line) : json_null(),
                          "module", known(call->module)));
  return object;
}

static json_t *stack_of(const struct path *path, bool is_brief) {
  json_t *stack = json_array();
  ARRAY_EACH(call, path->calls)
    json_array_append_new(stack, call_json(*call, is_brief));
  return stack;
}

static void add_place(json_t *object, const struct finding *finding) {
  json_t *blamed = call_json(finding->blamed, false), *callers = json_array(),
         *parts = json_array();
  static const char *const keys[][2] = {{"function", "name"},
                                        {"file", "file"},
                                        {"line", "line"},
                                        {"module", "module"},
                                        {"place", "place"}};
  for (size_t i = 0; i < COUNT_OF(keys); i++)
    json_object_set(object, keys[i][0],
                    finding->blamed != NULL ? json_object_get(blamed, keys[i][1]) : json_null());
  json_decref(blamed);
  const struct call *call = finding->blamed;
  json_object_update_new(object, json_pack("{ss? ss?}", "label",
                                           call != NULL ? call->function->label : NULL, "full_name",
                                           call != NULL ? call->source->function : NULL));
  const struct call *shown[MOST_CALLERS];
  for (size_t i = 0, count = finding_callers(finding, shown); i < count; i++)
    json_array_append_new(callers, call_json(shown[i], true));
  for (size_t i = 0; i < finding->part_count && i < PARTS_KEPT; i++) {
    json_t *part = call_json(finding->parts[i].call, true);
    json_object_set_new(part, "share", json_real(finding->parts[i].share));
    json_array_append_new(parts, part);
  }
  const struct call *library = finding->allocated_in;
  json_object_update_new(object, json_pack("{ss? so so so}", "allocated_in",
                                           library != NULL ? library->function->name : NULL,
                                           "callers", callers, "parts", parts, "stack",
                                           stack_of(&finding->path, false)));
}

// Growth that no rows explain is known only by the name of its processes.
static json_t *pids_of(const struct recording *recording, const struct finding *finding) {
  if (finding->process_count == 1)
    return json_pack("[i]", finding->process->pid);
  double *growth = must_alloc(recording->processes.count, sizeof *growth);
  ARRAY_EACH(grown, finding->rows)
    growth[grown->row->process] += grown->bytes;
  json_t *pids = json_array();
  ARRAY_EACH(process, recording->processes)
    if (process->pid != 0 &&
        (finding->rows.count > 0 ? growth[process - recording->processes.items] > 0
                                 : process->name == finding->process->name))
      json_array_append_new(pids, json_integer(process->pid));
  free(growth);
  return pids;
}

static json_t *finding_of(const struct analysis *analysis, const struct axis *axis,
                          const struct finding *finding) {
  json_t *object = json_pack("{ss}", "kind", finding_kind_names[finding->kind]);
  add_place(object, finding);
  json_object_set_new(object, "pids", pids_of(analysis->recording, finding));
  add_amount(object, analysis, "grown_bytes", "error_bytes", &finding->grown);
  double bytes[MAX_POINTS] = {0};
  chart_add_finding(analysis->recording, axis, finding, bytes);
  json_object_update_new(object, json_pack("{ss sb ss?}", "title", finding_subject(finding),
                                           "stranded", finding->is_stranded, "runtime",
                                           runtime_name(finding->runtime)));
  json_object_update_new(
      object,
      json_pack("{sf sf sf sf sb sb ss so sI so so}", "bytes_per_second",
                finding->rate.bytes_per_second, "error_bytes_per_second", finding->rate.error,
                "from_seconds", finding->from, "until_seconds", finding->until, "went_idle",
                finding->went_idle, "freed_at_exit", finding->freed_at_exit, "process",
                finding->process->name, "pid",
                finding->process_count > 1 ? json_null() : json_integer(finding->process->pid),
                "process_count", (json_int_t)finding->process_count, "advice",
                sentences_json(finding_advice(finding)), "timeline", series(axis, bytes)));
  return object;
}

static void add_history(json_t *object, const struct recording *recording, const struct axis *axis,
                        const struct call_site *site) {
  struct block_ages ages = chart_ages(recording, axis, site);
  json_t *live = json_array(), *freed = json_array();
  for (int part = 0; part < AGE_PARTS; part++)
    json_array_append_new(live, json_integer(ages.live[part]));
  for (int class = 0; class < LIFETIME_CLASSES; class ++)
    json_array_append_new(freed, json_integer(ages.freed[class]));
  double bytes[MAX_POINTS] = {0};
  chart_add_site(recording, axis, site, bytes);
  json_object_update_new(object, json_pack("{so so so}", "live_bytes_by_age", live,
                                           "freed_bytes_by_lifetime", freed, "timeline",
                                           series(axis, bytes)));
}

static json_t *site_of(const struct analysis *analysis, const struct axis *axis,
                       const struct call_site *site) {
  const struct judgement *judgement = &site->judgement;
  json_t *object = identity_of(analysis, site);
  struct phrase advice = phrase_next_step(analysis, judgement->doubt, judgement->samples);
  json_object_update_new(
      object,
      json_pack("{ss ss? sf sf sb sI}", "verdict", verdict_names[judgement->verdict], "advice",
                judgement->verdict == UNKNOWN ? advice.text : NULL, "bytes_per_second",
                judgement->rate.bytes_per_second, "error_bytes_per_second", judgement->rate.error,
                "freed_at_exit", judgement->freed_at_exit, "live_objects", site->objects));
  add_amounts(object, analysis, site->bytes);
  if (analysis->recording->has_timeline)
    add_history(object, analysis->recording, axis, site);
  struct path path = {0};
  frames_path(analysis->frames, site->example->stack, KEEP_RECURSION, &path);
  json_object_set_new(object, "folded_frames", json_integer(path.site));
  json_object_set_new(object, "stack", stack_of(&path, true));
  free(path.calls.items);
  return object;
}

static json_t *rss_of(const struct analysis *analysis, const struct recorded_process *process) {
  struct rss_split split = rss_split_of(analysis, process);
  json_t *object =
      json_pack("{si ss sf sI sI sI sI sI sI}", "pid", process->pid, "name", process->name,
                "seconds", seconds(split.time), "rss_bytes", split.total, "highest_rss_bytes",
                process->rss.highest, "live_bytes", split.live, "error_bytes", split.live_error,
                "not_resident_bytes", split.not_resident, "swapped_bytes", process->rss.swapped);
  for (int part = 0; part < RSS_PART_COUNT; part++)
    json_object_set_new(object, rss_part_names[part].key, json_integer(split.parts[part]));
  int64_t other = split.parts[RSS_OVERHEAD] + split.parts[RSS_MAPPINGS] +
                  split.parts[RSS_STATIC_DATA] + split.parts[RSS_ALLOCATOR];
  json_object_update_new(object, json_pack("{sI sI so}", "other_anonymous_bytes", other,
                                           "shared_with_parent_bytes", split.forked, "notes",
                                           sentences_json(rss_notes(process, &split))));
  return object;
}

static void add_processes(json_t *head, const struct analysis *analysis) {
  json_t *processes = json_array(), *memory = json_array();
  ARRAY_EACH(in, analysis->recording->processes)
    if (analysis->recording->has_timeline && in->pid != 0 && analysis_has_pid(analysis, in->pid))
      json_array_append_new(
          processes,
          json_pack("{si sb sb ss ss ss? sf sf sI sI}", "pid", in->pid, "replaced",
                    in->ending.how == ENDING_REPLACED, "failed", ending_is_failure(in->ending),
                    "name", in->name, "command", in->command, "ending",
                    process_is_running(in) ? NULL : ending_text(in->ending).text, "start_seconds",
                    seconds(in->start), "duration_seconds", seconds((int64_t)in->duration),
                    "peak_bytes", in->peak_bytes, "highest_rss_bytes", in->rss.highest));
  const struct recorded_process *largest[EXPLAINED_PROCESSES];
  size_t count = rss_largest_processes(analysis, largest, EXPLAINED_PROCESSES);
  for (size_t i = 0; i < count; i++)
    json_array_append_new(memory, rss_of(analysis, largest[i]));
  struct phrase survivors = phrase_survivors(analysis);
  json_object_set_new(head, "survivors", json_pack("s?", known(survivors.text)));
  json_object_set_new(head, "processes", processes);
  json_object_set_new(head, "memory", memory);
}

static json_t *timeline_of(const struct analysis *analysis, const struct axis *axis) {
  double live[MAX_POINTS] = {0};
  ARRAY_EACH(site, analysis->sites)
    chart_add_site(analysis->recording, axis, *site, live);
  struct rss_chart rss = {0};
  ARRAY_EACH(process, analysis->recording->processes)
    if (analysis_has_pid(analysis, process->pid))
      chart_add_rss(process, axis, &rss);
  json_t *times = json_array(), *parts = json_object();
  for (int part = 0; part < RSS_PART_COUNT; part++)
    json_object_set_new(parts, rss_part_names[part].key, series(axis, rss.parts[part]));
  for (int point = 1; point <= axis->last; point++)
    json_array_append_new(times, json_real(axis_seconds(axis, point)));
  return json_pack("{sf so so so so}", "start_seconds", axis_seconds(axis, 0), "seconds", times,
                   "live_bytes", series(axis, live), "rss_bytes", series(axis, rss.total),
                   "rss_parts", parts);
}

static json_t *head_of(const struct analysis *analysis, const struct axis *axis) {
  const struct recording *recording = analysis->recording;
  const struct recorded_process *main = analysis->main;
  bool timed = recording->has_timeline;
  json_t *findings = json_array();
  ARRAY_EACH(finding, analysis->findings.list)
    json_array_append_new(findings, finding_of(analysis, axis, finding));
  json_t *head = json_pack(
      "{ss si ss? so ss ss ss? so sb so ss ss so sI sf so sI}", "format", REPORT_FORMAT, "version",
      REPORT_VERSION, "command", main != NULL ? main->command : NULL, "pid",
      main != NULL ? json_integer(main->pid) : json_null(), "answer",
      answer_names[analysis->findings.answer], "headline", answer_headline(analysis).text, "advice",
      known(answer_caveat(analysis).text), "findings", findings, "finished", recording->finished,
      "warnings", sentences_json(warnings_of(analysis)), "grouped_by",
      grouping_names[analysis->options.by], "moment",
      analysis->is_difference      ? "difference"
      : analysis->shown == AT_PEAK ? "peak"
                                   : "end",
      "interval", analysis_knows_errors(analysis) ? json_integer(recording->interval) : json_null(),
      "unix_seconds", recording->wall_time / SECOND, "duration_seconds",
      seconds((int64_t)recording->duration), "peak_seconds",
      timed ? json_real(seconds((int64_t)recording->peak_time)) : json_null(), "site_count",
      analysis->sites.count);
  json_object_set_new(head, "of_mappings", json_boolean(recording->is_of_mappings));
  add_amounts(head, analysis, analysis->total);
  add_amount(head, analysis, "left_behind_bytes", "left_behind_error_bytes",
             &analysis->left_behind);
  add_processes(head, analysis);
  json_object_set_new(head, "timeline", timed ? timeline_of(analysis, axis) : json_null());
  return head;
}

bool json_site_is_on_page(const struct analysis *analysis, size_t rank) {
  const struct call_site *site = analysis->sites.items[rank];
  bool matters = rank < PAGE_SITES || site->judgement.verdict == GROWING;
  for (int measure = 0; measure < MEASURE_COUNT; measure++)
    matters |= site->bytes[measure].bytes > analysis->total[measure].bytes / PAGE_SHARE;
  return matters;
}

void json_write_report(FILE *out, const struct analysis *analysis, size_t top, enum json_use use) {
  struct axis axis = chart_axis(analysis);
  begin_sites(out, head_of(analysis, &axis), use);
  size_t count = min_u64(analysis->sites.count, top);
  for (size_t i = 0; i < count; i++) {
    progress_step(analysis->options.progress, "writing call sites", i, count);
    if (use == JSON_FOR_FILE || json_site_is_on_page(analysis, i))
      write_site(out, site_of(analysis, &axis, analysis->sites.items[i]), i, use);
  }
  progress_clear(analysis->options.progress);
  end_sites(out);
}

void report_json(FILE *out, const struct analysis *analysis, size_t top) {
  json_write_report(out, analysis, top, JSON_FOR_FILE);
}

static json_t *difference_of(const struct comparison *comparison, const struct difference *in) {
  json_t *object = in->site != NULL ? identity_of(in->analysis, in->site) : json_object();
  json_object_update_new(
      object,
      json_pack("{sI sI sI so so}", "before_bytes", in->before, "after_bytes", in->after,
                "change_bytes", in->after - in->before, "error_bytes",
                comparison->knows_errors ? json_integer(in->error) : json_null(), "within_noise",
                comparison->knows_errors ? json_boolean(in->within_noise) : json_null()));
  return object;
}

void report_comparison_json(FILE *out, const struct comparison *comparison, size_t top) {
  begin_sites(out,
              json_pack("{ss si ss so so so}", "format", "heapprof-diff", "version", REPORT_VERSION,
                        "grouped_by", grouping_names[comparison->after->options.by],
                        "warnings_before", sentences_json(warnings_of(comparison->before)),
                        "warnings_after", sentences_json(warnings_of(comparison->after)), "total",
                        difference_of(comparison, &comparison->total)),
              JSON_FOR_FILE);
  for (size_t i = 0; i < comparison->sites.count && i < top; i++)
    write_site(out, difference_of(comparison, &comparison->sites.items[i]), i, JSON_FOR_FILE);
  end_sites(out);
}
