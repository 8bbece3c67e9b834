// heapprof check: a gate for CI.
#include <string.h>

#include "src/outputs/blind_spots.h"
#include "src/report/phrases.h"
#include "tools/analysis_flags.h"
#include "tools/output.h"

enum { EXIT_PAST_LIMIT = 1, SITES_SHOWN = 5, CALLERS_SHOWN = 3 };

static bool counts_any(const struct profile *profile, const char *prefix) {
  ARRAY_EACH(comment, profile->comments)
    if (strncmp(*comment, prefix, strlen(prefix)) == 0)
      return strcmp(*comment + strlen(prefix), "0") != 0;
  return false;
}

// Why a pass would prove nothing, or NULL.
static const char *what_is_missing(const struct recording *recording) {
  if (!recording->finished)
    return "it is unfinished";
  if (counts_any(recording->live, COMMENT_LOST_EVENTS))
    return "events were lost";
  if (counts_any(recording->live, COMMENT_UNFOLLOWED))
    return "a process could not be followed";
  ARRAY_EACH(process, recording->processes)
    if (process->own_allocator)
      return "a process has an allocator that bypasses the hooks";
  bool is_empty = recording_has_timeline(recording) && recording->processes.count == 0;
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
    print_site(stdout, largest[i]);
    putchar('\n');
  }
}

// One process's share of the common peak may be far below its own.
static struct estimate peak_of(const struct analysis *analysis) {
  struct estimate peak = analysis->total[PEAK];
  const struct recorded_process *process = analysis_main_process(analysis);
  if (analysis->options.pid != 0 && process != NULL && process->peak_bytes > peak.bytes)
    peak =
        (struct estimate){process->peak_bytes, (double)process->peak_bytes *
                                                   variance_per_byte(0, (double)process->interval)};
  return peak;
}

static bool check_size(const struct analysis *analysis, enum measure measure, uint64_t limit) {
  if (limit == NO_LIMIT)
    return true;
  struct estimate found = measure == PEAK ? peak_of(analysis) : analysis->total[LIVE];
  bool passes = found.bytes <= (int64_t)limit;
  bool close = fabs((double)found.bytes - (double)limit) < (double)estimate_error(found);
  printf("%-6s%s is %s; the limit is %s%s\n", passes ? "ok" : "FAIL",
         measure == PEAK ? "the peak" : "the live heap", phrase_estimate(found).text,
         format_size((int64_t)limit).text,
         close ? " (within sampling error: record with a smaller -i to be sure)" : "");
  if (!passes)
    print_largest(analysis, measure);
  return passes;
}

static bool check_growth(const struct analysis *analysis) {
  printf("%-6s%s\n", analysis->growing == 0 ? "ok" : "FAIL", phrase_headline(analysis).text);
  print_growing(stdout, analysis, "        ", SIZE_MAX, CALLERS_SHOWN);
  if (analysis->growing == 0)
    print_advice(stdout, analysis, "        ", SITES_SHOWN, 1);
  return analysis->growing == 0;
}

static int judge(const struct recording *recording, struct options *flags) {
  struct analysis *analysis = analysis_new(recording, &flags->analysis);
  print_warnings(stdout, analysis, PROFILE_WARNING);
  bool passes = check_size(analysis, PEAK, flags->max_peak);
  passes &= check_size(analysis, LIVE, flags->max_live);
  passes &= !flags->no_growth || check_growth(analysis);
  ARRAY_EACH(rule, flags->suppressions.rules) {
    char *pattern = text_clean(rule->pattern);
    if (rule->used)
      printf("suppressed %s by leak:%s\n", format_size(rule->bytes).text, pattern);
    else
      printf("nothing matches leak:%s\n", pattern);
    free(pattern);
  }
  analysis_free(analysis);
  if (!output_flush())
    return EXIT_TROUBLE;
  const char *missing = what_is_missing(recording);
  if (missing == NULL || flags->allow_incomplete)
    return passes ? 0 : EXIT_PAST_LIMIT;
  say("the recording is incomplete: %s.\nRecord it again, or add --allow-incomplete.", missing);
  return EXIT_TROUBLE;
}

static int check_main(struct options *flags) {
  if (flags->max_peak == NO_LIMIT && flags->max_live == NO_LIMIT && !flags->no_growth)
    usage_error("check needs a limit: --max-peak, --max-live or --no-growth.");
  struct progress progress = progress_start();
  flags->analysis.progress = &progress;
  flags->analysis.suppressions = flags->suppressions.rules.count > 0 ? &flags->suppressions : NULL;
  struct recording *recording = read_recording(flags->operands[0], &flags->analysis);
  int status = EXIT_TROUBLE;
  if (recording != NULL && !recording_has_timeline(recording) &&
      (flags->no_growth || flags->max_peak != NO_LIMIT))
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
             "or if the recording is incomplete.\n",
    .examples = "  heapprof run -o out -- ./soak-test\n"
                "  heapprof check out --max-peak 2GiB --no-growth --suppressions lsan.supp\n",
    .operands = 1,
    .needs = "a folder, as in: heapprof check out --no-growth",
};
