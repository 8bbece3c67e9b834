// heapprof check: a gate for CI.
#include "src/report/answer.h"
#include "tools/input.h"
#include "tools/output.h"

enum { EXIT_PAST_LIMIT = 1, SITES_SHOWN = 5 };

// Whether its figures may show blocks that were freed.
static bool may_be_too_high(const struct recording *recording) {
  ARRAY_EACH(gap, recording->gaps)
    if (gap->reason == GAP_OUT_OF_DATE || gap->reason == GAP_LOST_EVENTS)
      return true;
  return false;
}

// Why a pass would prove nothing, or NULL.
static const char *what_is_missing(const struct analysis *analysis, const struct options *flags) {
  const struct recording *recording = analysis->recording;
  if (!recording->finished)
    return "it is unfinished";
  if (recording_lost_events(recording) > 0)
    return "events were lost";
  if (recording_unfollowed_processes(recording) > 0)
    return "a process could not be followed";
  ARRAY_EACH(gap, recording->gaps)
    if (gap->reason == GAP_OWN_ALLOCATOR)
      return "a process has an allocator that bypasses the hooks";
  uint64_t heap_limit = min_u64(flags->max_peak, flags->max_live);
  ARRAY_EACH(process, recording->processes)
    if (heap_limit != NO_LIMIT && analysis_has_pid(analysis, process->pid) &&
        rss_is_mostly_unseen(process, heap_limit))
      return "most of a process's memory is not in its heap, so a limit on that says "
             "little\n(--max-rss covers all of it)";
  if (flags->max_rss != NO_LIMIT &&
      rss_highest(analysis, &(const struct recorded_process *){0}) == 0)
    return "no process lasted until its RSS was read";
  bool is_empty = recording->has_timeline && recording->processes.count == 0;
  return is_empty ? "no process was profiled" : NULL;
}

static void print_largest(const struct analysis *analysis, enum measure measure) {
  const struct call_site *largest[SITES_SHOWN + 1] = {NULL};
  ARRAY_EACH(site, analysis->sites) {
    int64_t bytes = (*site)->bytes[measure].bytes;
    size_t place = SITES_SHOWN;
    for (; place > 0 && bytes > (largest[place - 1] ? largest[place - 1]->bytes[measure].bytes : 0);
         place--)
      largest[place] = largest[place - 1];
    largest[place] = *site;
  }
  for (size_t i = 0; i < SITES_SHOWN && largest[i] != NULL; i++) {
    printf("        %s  ", phrase_estimate(largest[i]->bytes[measure]).text);
    print_site(stdout, analysis, largest[i]);
    putchar('\n');
  }
}

// One process's share of the common peak may be far below its own.
static struct estimate peak_of(const struct analysis *analysis) {
  struct estimate peak = analysis->total[AT_PEAK];
  const struct recorded_process *process = analysis->main;
  if (analysis->options.pid != 0 && process != NULL && process->peak_bytes > peak.bytes)
    peak =
        (struct estimate){process->peak_bytes, (double)process->peak_bytes *
                                                   variance_per_byte(0, (double)process->interval)};
  return peak;
}

static bool check_size(const struct analysis *analysis, enum measure measure, uint64_t limit) {
  if (limit == NO_LIMIT)
    return true;
  struct estimate found = measure == AT_PEAK ? peak_of(analysis) : analysis->total[AT_EXIT];
  bool passes = found.bytes <= (int64_t)limit;
  bool close = fabs((double)found.bytes - (double)limit) < (double)estimate_error(found);
  printf("%-6s%s is %s; the limit is %s%s\n", passes ? "ok" : "FAIL",
         measure == AT_PEAK                ? "the peak"
         : analysis->left_behind.bytes > 0 ? "the sum of the heaps at exit"
                                           : "the live heap",
         (measure == AT_PEAK ? phrase_estimate(found) : phrase_total(analysis, AT_EXIT)).text,
         format_size((int64_t)limit).text,
         close ? " (within sampling error: record with a smaller -i to be sure)" : "");
  if (!passes)
    print_largest(analysis, measure);
  return passes;
}

static bool check_rss(const struct analysis *analysis, uint64_t limit) {
  if (limit == NO_LIMIT)
    return true;
  const struct recorded_process *process;
  int64_t highest = rss_highest(analysis, &process);
  bool passes = highest <= (int64_t)limit;
  printf("%-6sthe highest RSS is %s", passes ? "ok" : "FAIL", format_size(highest).text);
  if (process != NULL)
    printf(", of %s (pid %d)", process->name, process->pid);
  printf("; the limit is %s\n", format_size((int64_t)limit).text);
  if (!passes)
    print_largest(analysis, AT_PEAK);
  return passes;
}

static bool check_growth(const struct analysis *analysis) {
  static const char *const marks[] = {
      [ANSWER_UNKNOWN] = "?     ", [ANSWER_BOUNDED] = "ok    ", [ANSWER_GROWING] = "FAIL  "};
  print_answer(stdout, analysis, marks[analysis->findings.answer], "        ");
  return analysis->findings.answer != ANSWER_GROWING;
}

static int judge(const struct recording *recording, struct options *flags) {
  struct analysis *analysis = analysis_new(recording, &flags->analysis);
  if (!is_no_difference(analysis, flags->operands[0])) {
    analysis_free(analysis);
    return EXIT_TROUBLE;
  }
  print_warnings(stdout, analysis, COMMENT_WARNING);
  bool passes = check_size(analysis, AT_PEAK, flags->max_peak);
  passes &= check_size(analysis, AT_EXIT, flags->max_live);
  passes &= check_rss(analysis, flags->max_rss);
  passes &= !flags->no_growth || check_growth(analysis);
  ARRAY_EACH(rule, flags->suppressions.rules) {
    char *pattern = text_clean(rule->pattern);
    if (rule->used)
      printf("suppressed %s by leak:%s\n", format_size(rule->bytes).text, pattern);
    else
      printf("nothing matches leak:%s\n", pattern);
    free(pattern);
  }
  const char *missing = what_is_missing(analysis, flags);
  bool is_unknown = flags->no_growth && analysis->findings.answer == ANSWER_UNKNOWN;
  analysis_free(analysis);
  if (!output_flush())
    return EXIT_TROUBLE;
  // What is missing cannot undo a failure, unless it is frees.
  if (flags->allow_incomplete || (!passes && !may_be_too_high(recording)) ||
      (missing == NULL && !is_unknown))
    return passes ? 0 : EXIT_PAST_LIMIT;
  if (missing != NULL)
    say("the recording is incomplete: %s.\nRecord it again, or add --allow-incomplete.", missing);
  else
    say("the recording does not show whether memory grows.\n"
        "Take the step above, or add --allow-incomplete.");
  return EXIT_TROUBLE;
}

static int check_main(struct options *flags) {
  if (flags->max_peak == NO_LIMIT && flags->max_live == NO_LIMIT && flags->max_rss == NO_LIMIT &&
      !flags->no_growth)
    usage_error("check needs a limit: --max-peak, --max-live, --max-rss or --no-growth.");
  struct progress progress = progress_start();
  flags->analysis.progress = &progress;
  flags->analysis.sums_exits = true;
  flags->analysis.suppressions = flags->suppressions.rules.count > 0 ? &flags->suppressions : NULL;
  struct recording *recording = read_recording(flags->operands[0], flags);
  int status = EXIT_TROUBLE;
  if (recording != NULL && recording->is_of_mappings)
    say("%s holds mappings and thread stacks, not the heap.\n"
        "Give the folder of the recording; --max-rss and --no-growth cover them.",
        flags->operands[0]);
  else if (recording != NULL && !recording->has_timeline &&
           (flags->no_growth || flags->max_peak != NO_LIMIT || flags->max_rss != NO_LIMIT))
    say("%s holds one moment only, so it shows neither growth nor a peak.\n"
        "Give the folder of a whole recording.",
        flags->operands[0]);
  else if (recording != NULL)
    status = judge(recording, flags);
  recording_free(recording);
  return status;
}

const struct command check_command = {
    .name = "check",
    .bit = FOR_CHECK,
    .main = check_main,
    .summary = "fail if a recording is past its limits, for CI",
    .usage = "DIR [limits] [options]",
    .about = "Exits with 0 if the recording is within its limits, 1 if it is past one, and 2 on an "
             "error\n"
             "or if the recording is too incomplete to tell.\n",
    .examples = "  heapprof run -o out -- ./soak-test\n"
                "  heapprof check out --max-peak 2GiB --no-growth --suppressions lsan.supp\n",
    .operands = 1,
    .needs = "a folder, as in: heapprof check out --no-growth",
};
