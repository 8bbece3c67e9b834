#include "src/report/phrases.h"

#include <time.h>

#include "src/analysis/growth.h"

const char *const grouping_titles[] = {"CALL SITE", "FUNCTION", "MODULE", "THREAD", "PROCESS"};

const char *const verdict_names[VERDICT_COUNT] = {"unknown", "growing", "plateau", "startup",
                                                  "transient"};

const struct rss_part_name rss_part_names[RSS_PART_COUNT] = {
    {"heap_bytes", "live heap", "blocks not yet freed", true},
    {"overhead_bytes", "overhead", "their headers and rounding, and the table of samples", true},
    {"mapping_bytes", "mappings", "anonymous memory from mmap", true},
    {"stack_bytes", "stacks", "of all threads", false},
    {"static_data_bytes", "static data", "variables of the program and its libraries", false},
    {"allocator_bytes", "allocator", "the rest: allocator slack and direct mmap that no hook saw",
     true},
    {"file_bytes", "files", "code and mapped files, which the kernel can drop", false},
    {"shared_bytes", "shared memory", "tmpfs and shared anonymous mappings", false},
};

struct phrase phrase_estimate(struct estimate estimate) {
  int64_t error = estimate_error(estimate);
  if (error == 0)
    return PHRASE("%s", format_size(estimate.bytes).text);
  return PHRASE("%s ± %s", format_size(estimate.bytes).text, format_size(error).text);
}

struct phrase phrase_total(const struct analysis *analysis, enum measure measure) {
  if (analysis_knows_errors(analysis))
    return phrase_estimate(analysis->total[measure]);
  return PHRASE("%s, with an unknown error", format_size(analysis->total[measure].bytes).text);
}

struct phrase phrase_rate(struct rate rate) {
  static const struct {
    const char *name;
    double seconds;
  } units[] = {{"s", 1}, {"min", 60}, {"h", 3600}, {"day", 86400}};
  size_t unit = 0;
  while (unit + 1 < COUNT_OF(units) && fabs(rate.bytes_per_second) * units[unit].seconds < 1024)
    unit++;
  const char *per = units[unit].name;
  if (rate.error == 0)
    return PHRASE("%s%s/%s", rate.bytes_per_second > 0 ? "+" : "",
                  format_size(llround(rate.bytes_per_second * units[unit].seconds)).text, per);
  return PHRASE("%s%s/%s ± %s/%s", rate.bytes_per_second > 0 ? "+" : "",
                format_size(llround(rate.bytes_per_second * units[unit].seconds)).text, per,
                format_size(llround(rate.error * units[unit].seconds)).text, per);
}

struct phrase phrase_change(int64_t bytes) {
  return PHRASE("%s%s", bytes > 0 ? "+" : "", format_size(bytes).text);
}

struct phrase phrase_time(double seconds) {
  return PHRASE("%s%s", seconds < 0 ? "-" : "",
                format_duration((uint64_t)(fabs(seconds) * SECOND)).text);
}

struct phrase phrase_date(const struct recording *recording) {
  struct phrase date = {""};
  time_t seconds = (time_t)(recording->wall_time / SECOND);
  struct tm local;
  if (seconds > 0 && localtime_r(&seconds, &local) != NULL)
    strftime(date.text, sizeof date.text, "%F %T %Z", &local);
  return date;
}

struct phrase phrase_survivors(const struct analysis *analysis) {
  // Workers that end with their parent take a moment to do so.
  const int64_t moment = 100 * MILLISECOND;
  const struct recorded_process *main = analysis->main;
  if (main == NULL || process_is_running(main))
    return PHRASE("%s", "");
  size_t count = 0, running = 0;
  int64_t longest = 0;
  ARRAY_EACH(process, analysis->recording->processes) {
    int64_t beyond = process_end(process) - process_end(main);
    if (process->pid == 0 || !analysis_has_pid(analysis, process->pid) ||
        process->ending.how == ENDING_REPLACED || (beyond < moment && !process_is_running(process)))
      continue;
    count++;
    running += process_is_running(process);
    longest = beyond > longest ? beyond : longest;
  }
  if (count == 0)
    return PHRASE("%s", "");
  return PHRASE("%zu other process%s ran on for %s%s%s", count, count > 1 ? "es" : "",
                count > 1 ? "up to " : "", format_duration((uint64_t)longest).text,
                running > 0 ? ", until the recording ended" : "");
}

static struct phrase more_samples(const struct recording *recording, double samples) {
  double factor = fmax(2 * AMPLE_SAMPLES / fmax(samples, 1), 2);
  int64_t finer = (int64_t)exp2(floor(log2(fmax((double)recording->interval / factor, 1))));
  return PHRASE("too few samples: use -i %ld%s, or run for %.32s",
                finer >= 1024 ? finer >> 10 : finer, finer >= 1024 ? "K" : "",
                phrase_time((double)recording->duration / SECOND * factor).text);
}

struct phrase phrase_next_step(const struct analysis *analysis, enum doubt doubt, double samples) {
  const struct recording *recording = analysis->recording;
  switch (doubt) {
  case DOUBT_STILL_RISING:
    return PHRASE("still rising, but not steadily: run for %.32s",
                  phrase_time(3.0 * (double)recording->duration / SECOND).text);
  case DOUBT_STOPPED:
    return PHRASE(
        "it rose until the program went idle, so it may be start-up: keep the program at work "
        "for longer");
  case DOUBT_YOUNG_PROCESS:
    return PHRASE("its process is young, and may be a helper: look again later, or judge it alone "
                  "with --pid");
  case DOUBT_MAY_REPLACE:
    return PHRASE("as RSS is level, it may be a full cache that replaces earlier blocks: stay "
                  "attached until it levels off or RSS rises");
  case DOUBT_TOO_FEW_SAMPLES:
    return more_samples(recording, samples);
  case DOUBT_UNEXPLAINED:
    return PHRASE("no one call path or kind of memory explains that yet: run for %.32s",
                  phrase_time(3.0 * (double)recording->duration / SECOND).text);
  case DOUBT_TOO_SHORT:
    return PHRASE("its process was watched too briefly: keep it at work for some seconds, or gate "
                  "it with check --max-live");
  case DOUBT_INCOMPLETE:
    return PHRASE("see the warnings for what is missing, or judge one process with --pid");
  case DOUBT_NO_TIMELINE:
    return PHRASE("one profile has no timeline: give the folder that `heapprof run` wrote");
  case DOUBT_NONE:
    break;
  }
  return PHRASE("%s", "");
}

static void print_name(FILE *out, const char *name, char *place) {
  fprintf(out, "%s%s%s", name, *place != '\0' ? "  " : "", place);
  free(place);
}

void print_call(FILE *out, const struct call *call) {
  print_name(out, call->function->label, call_place(call));
}

void print_site(FILE *out, const struct analysis *analysis, const struct call_site *site) {
  print_name(out, site->name, call_site_place(analysis, site));
}

sentence_list warnings_of(const struct analysis *analysis) {
  enum { UNSEEN_NAMED = 3 };
  sentence_list all = {0}, gaps = gap_warnings(analysis->recording,
                                               analysis->shown == AT_PEAK ? AT_PEAK : AT_EXIT);
  if (!analysis->recording->finished && !analysis->options.is_live)
    ARRAY_ADD(all, must_copy_text("the recording is unfinished: it is the last checkpoint of a "
                                  "collector that is still running or was killed"));
  ARRAY_EACH(sentence, gaps)
    ARRAY_ADD(all, *sentence);
  free(gaps.items);
  size_t unseen = 0;
  ARRAY_EACH(process, analysis->recording->processes) {
    if (!analysis_has_pid(analysis, process->pid) || !rss_is_mostly_unseen(process, UINT64_MAX) ||
        (process->has_mappings && !process->pages_are_refused) || unseen++ >= UNSEEN_NAMED)
      continue;
    ARRAY_ADD(all,
              must_format("%s (pid %d) had %s of anonymous memory, but at most %s passed "
                          "through malloc. The rest is direct mmap, a garbage-collected "
                          "heap or a built-in allocator.",
                          process->name, process->pid, format_size(process->most_anonymous).text,
                          format_size(process->peak_bytes).text));
  }
  return all;
}

void print_warnings(FILE *out, const struct analysis *analysis, const char *prefix) {
  sentence_list warnings = warnings_of(analysis);
  ARRAY_EACH(warning, warnings)
    fprintf(out, "%s%s\n", prefix, *warning);
  sentences_free(&warnings);
}
