#include <string.h>
#include <unistd.h>

#include "src/analysis/rss.h"
#include "src/report/phrases.h"
#include "src/report/report.h"

enum { GROWING_SHOWN = 10, CALLERS_SHOWN = 4, PROCESSES_SHOWN = 3, ADVICE_SHOWN = 3 };

static bool uses_colour(FILE *out) {
  const char *terminal = getenv("TERM"), *refusal = getenv("NO_COLOR");
  return fileno(out) >= 0 && isatty(fileno(out)) && (refusal == NULL || *refusal == '\0') &&
         terminal != NULL && strcmp(terminal, "dumb") != 0;
}

static void print_verdict(FILE *out, enum verdict verdict) {
  bool alarm = verdict == GROWING && uses_colour(out);
  fprintf(out, "  %s%-9s%s", alarm ? "\033[1;31m" : "", verdict_names[verdict],
          alarm ? "\033[m" : "");
}

static double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100.0 * (double)part / (double)whole;
}

// Beside the moment that is shown goes the other one, or else what was allocated.
static enum measure second_measure(const struct analysis *analysis) {
  if (!recording_has_timeline(analysis->recording))
    return ALLOCATED;
  return analysis->shown == LIVE ? PEAK : LIVE;
}

static void print_table_head(FILE *out, const struct analysis *analysis) {
  static const char *const measures[] = {"LIVE", "AT PEAK", "ALLOCATED"};
  if (recording_has_timeline(analysis->recording))
    fprintf(out, "  %-9s", "VERDICT");
  fprintf(out, "  %10s   %-10s %6s  %10s  %s\n", measures[analysis->shown], "95% ERROR", "SHARE",
          measures[second_measure(analysis)], grouping_titles[analysis->options.by]);
}

static void print_row(FILE *out, const struct analysis *analysis, const struct call_site *site) {
  struct estimate shown = site->bytes[analysis->shown];
  if (recording_has_timeline(analysis->recording))
    print_verdict(out, site->judgement.verdict);
  fprintf(out, "  %10s ± %-10s %5.1f%%  %10s  ", format_size(shown.bytes).text,
          format_size(estimate_error(shown)).text,
          percent(shown.bytes, analysis->total[analysis->shown].bytes),
          format_size(site->bytes[second_measure(analysis)].bytes).text);
  print_site(out, site);
  fputc('\n', out);
}

// Sites that hold nothing, and never held much, would only bury the others.
static bool is_worth_a_row(const struct analysis *analysis, const struct call_site *site) {
  enum measure second = second_measure(analysis);
  return site->bytes[analysis->shown].bytes != 0 || site->judgement.verdict == GROWING ||
         site->bytes[second].bytes > analysis->total[second].bytes / 100;
}

static void print_table(FILE *out, const struct analysis *analysis, size_t top) {
  size_t rows = 0, more = 0;
  struct estimate rest = {0};
  ARRAY_EACH(site, analysis->sites) {
    if (!is_worth_a_row(analysis, *site))
      continue;
    if (rows == top) {
      more++;
      estimate_add(&rest, (*site)->bytes[analysis->shown]);
      continue;
    }
    if (rows++ == 0)
      print_table_head(out, analysis);
    print_row(out, analysis, *site);
  }
  if (rest.bytes != 0)
    fprintf(out, "  and %s in %zu more\n", phrase_estimate(rest).text, more);
}

static void print_heading(FILE *out, const struct analysis *analysis) {
  const struct recording *recording = analysis->recording;
  size_t processes = 0;
  const struct recorded_process *main = analysis_main_process(analysis);
  ARRAY_EACH(process, recording->processes)
    processes += analysis_has_pid(analysis, process->pid);
  if (main != NULL) {
    fprintf(out, "%s\n  pid %d, %s after %s", *main->command ? main->command : main->name,
            main->pid, main->ending != NULL ? main->ending : "still running",
            format_duration(main->duration).text);
    if (processes > 1)
      fprintf(out, "; with %zu other process%s", processes - 1, processes == 2 ? "" : "es");
    fputc('\n', out);
  }
  fprintf(out, "  live       %s\n", phrase_estimate(analysis->total[LIVE]).text);
  if (recording_has_timeline(recording))
    fprintf(out, "  peak       %s, at %s%s\n", phrase_estimate(analysis->total[PEAK]).text,
            format_duration(recording->peak_time).text,
            analysis->options.pid != 0 ? " (its share of the peak of all processes)" : "");
  fprintf(out, "  allocated  %s\n", phrase_estimate(analysis->total[ALLOCATED]).text);
  print_warnings(out, analysis, "warning: ");
}

static void print_rss(FILE *out, const struct analysis *analysis,
                      const struct recorded_process *process) {
  struct rss_split split = rss_split_of(analysis, process);
  fprintf(out, "\nRSS of %s (pid %d) at %s: %s; highest %s\n", process->name, process->pid,
          format_duration(process->since + process->footprint.time).text,
          format_size(split.total).text, format_size(process->footprint.last.highest).text);
  for (int part = 0; part < RSS_PART_COUNT; part++) {
    const struct rss_part_name *name = &rss_part_names[part];
    if (split.parts[part] == 0 && part != RSS_HEAP)
      continue;
    fprintf(out, "  %c %10s  %-16s %s", name->estimated ? '~' : ' ',
            format_size(split.parts[part]).text, name->label, name->meaning);
    if (part <= RSS_OTHER_ANONYMOUS && split.live_error > 0)
      fprintf(out, " (± %s)", format_size(split.live_error).text);
    fputc('\n', out);
  }
  if (split.not_resident > 0)
    fprintf(out, "  At least %s of its %s live heap is not resident.\n",
            format_size(split.not_resident).text, format_size(split.live).text);
  if (process->footprint.last.swapped > 0)
    fprintf(out, "  Another %s is swapped out.\n",
            format_size(process->footprint.last.swapped).text);
}

void report_text(FILE *out, const struct analysis *analysis, size_t top) {
  print_heading(out, analysis);
  fprintf(out, "\n%s\n", phrase_headline(analysis).text);
  print_growing(out, analysis, "  ", min_u64(top, GROWING_SHOWN), CALLERS_SHOWN);
  fputc('\n', out);
  print_table(out, analysis, top);
  if (recording_has_timeline(analysis->recording))
    print_advice(out, analysis, "  ", top, ADVICE_SHOWN);

  const struct recorded_process *largest[PROCESSES_SHOWN];
  size_t count = rss_largest_processes(analysis, largest, PROCESSES_SHOWN);
  for (size_t i = 0; i < count; i++)
    print_rss(out, analysis, largest[i]);
  if (count > 0)
    fprintf(out,
            "  ~ marks an estimate. A block that was never touched is live, but not resident.\n");
}

void report_summary(FILE *out, const struct analysis *analysis, size_t top) {
  print_table(out, analysis, top);
  if (analysis->sites.count == 0)
    return;
  fprintf(out, "  %s\n", phrase_headline(analysis).text);
  print_growing(out, analysis, "  ", top, 0);
  if (analysis->growing == 0)
    print_advice(out, analysis, "  ", 1, 1);
}

static void print_difference(FILE *out, const struct difference *difference) {
  fprintf(out, "  %11s ± %-10s  %10s  %10s  %-5s  ",
          phrase_change(difference->after - difference->before).text,
          format_size(difference->error).text, format_size(difference->before).text,
          format_size(difference->after).text,
          difference->within_noise && difference->error > 0 ? "noise" : "");
  if (difference->site != NULL)
    print_site(out, difference->site);
  fputs(difference->site != NULL ? "\n" : "total\n", out);
}

void report_comparison_text(FILE *out, const struct comparison *comparison, size_t top) {
  print_warnings(out, comparison->before, "warning: before: ");
  print_warnings(out, comparison->after, "warning: after: ");
  if (comparison->changed == 0)
    fprintf(out, "No change is larger than sampling noise.\n\n");
  else
    fprintf(out, "%zu change%s larger than sampling noise.\n\n", comparison->changed,
            comparison->changed == 1 ? " is" : "s are");
  fprintf(out, "  %11s   %-10s  %10s  %10s\n", "CHANGE", "95% ERROR", "BEFORE", "AFTER");
  for (size_t i = 0; i < comparison->sites.count && i < top; i++)
    print_difference(out, &comparison->sites.items[i]);
  if (comparison->sites.count > top)
    fprintf(out, "  and %zu more\n", comparison->sites.count - top);
  print_difference(out, &comparison->total);
}
