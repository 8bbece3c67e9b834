#include <string.h>
#include <unistd.h>

#include "src/report/advice.h"
#include "src/report/answer.h"
#include "src/report/report.h"

enum { PROCESSES_SHOWN = 3 };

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

// The table's second amount: whichever of live and peak is not shown, or without a timeline the
// bytes allocated.
static enum measure second_measure(const struct analysis *analysis) {
  if (!analysis->recording->has_timeline)
    return ALLOCATED;
  return analysis->shown == AT_PEAK ? LIVE : AT_PEAK;
}

static bool shows_left_behind(const struct analysis *analysis) {
  return analysis->shown == LIVE && analysis->left_behind.bytes > 0;
}

static bool shows_second(const struct analysis *analysis) {
  return analysis->recording->has_timeline || analysis->recording->has_allocated;
}

static void print_table_head(FILE *out, const struct analysis *analysis) {
  static const char *const measures[] = {
      [ALLOCATED] = "ALLOCATED", [LIVE] = "LIVE", [AT_PEAK] = "AT PEAK", [AT_EXIT] = "AT EXIT"};
  if (analysis->recording->has_timeline)
    fprintf(out, "  %-9s", "VERDICT");
  fprintf(out, "  %10s   %-10s",
          analysis->is_difference               ? "CHANGE"
          : analysis->recording->is_of_mappings ? "RESIDENT"
                                                : measures[analysis->shown],
          "95% ERROR");
  fputs(analysis->is_difference ? "" : "  SHARE", out);
  if (shows_second(analysis))
    fprintf(out, "  %10s", measures[second_measure(analysis)]);
  fprintf(out, "%s  %s\n", shows_left_behind(analysis) ? "  LEFT BEHIND" : "",
          grouping_titles[analysis->options.by]);
}

static void print_row(FILE *out, const struct analysis *analysis, const struct call_site *site) {
  struct estimate shown = site->bytes[analysis->shown];
  if (analysis->recording->has_timeline)
    print_verdict(out, site->judgement.verdict);
  fprintf(out, "  %10s ± %-10s",
          analysis->is_difference ? phrase_change(shown.bytes).text : format_size(shown.bytes).text,
          analysis_knows_errors(analysis) ? format_size(estimate_error(shown)).text : "unknown");
  if (!analysis->is_difference)
    fprintf(out, " %5.1f%%", percent(shown.bytes, analysis->total[analysis->shown].bytes));
  if (shows_second(analysis))
    fprintf(out, "  %10s", format_size(site->bytes[second_measure(analysis)].bytes).text);
  if (shows_left_behind(analysis))
    fprintf(out, "  %11s", format_size(site->left_behind).text);
  fputs("  ", out);
  print_site(out, analysis, site);
  fputc('\n', out);
}

// Sites that hold nothing, and never held much, would only bury the others.
static bool is_worth_a_row(const struct analysis *analysis, const struct call_site *site) {
  enum measure second = second_measure(analysis);
  return site->bytes[analysis->shown].bytes != 0 || site->judgement.verdict == GROWING ||
         (shows_left_behind(analysis) && site->left_behind > 0) ||
         site->bytes[second].bytes > analysis->total[second].bytes / 100;
}

void report_table(FILE *out, const struct analysis *analysis, size_t top) {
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

// One line for each kind of doubt about a site that holds enough to matter.
static void print_doubts(FILE *out, const struct analysis *analysis, size_t top) {
  unsigned given = 1U << DOUBT_NO_TIMELINE | 1U << analysis->findings.doubt;
  for (size_t i = 0; i < analysis->sites.count && i < top; i++) {
    const struct call_site *site = analysis->sites.items[i];
    const struct judgement *judgement = &site->judgement;
    if (judgement->verdict != UNKNOWN || (given & 1U << judgement->doubt) ||
        site->bytes[analysis->shown].bytes <= analysis->total[analysis->shown].bytes / 100)
      continue;
    fprintf(out, "  unknown (%s): %s.\n", site->name,
            phrase_next_step(analysis, judgement->doubt, judgement->samples).text);
    given |= 1U << judgement->doubt;
  }
}

static void print_heading(FILE *out, const struct analysis *analysis) {
  const struct recorded_process *main = analysis->main;
  struct phrase date = phrase_date(analysis->recording), survivors = phrase_survivors(analysis);
  if (main == NULL) {
    if (*date.text != '\0')
      fprintf(out, "Recorded %s\n\n", date.text);
    return;
  }
  size_t others = 0;
  ARRAY_EACH(process, analysis->recording->processes)
    others += analysis_has_pid(analysis, process->pid) && process->pid != main->pid;
  fprintf(out, "%s\n  pid %d, %s after %s", *main->command ? main->command : main->name, main->pid,
          ending_text(main->ending).text, format_duration(main->duration).text);
  if (*survivors.text != '\0')
    fprintf(out, ", but %s", survivors.text);
  if (others > (*survivors.text != '\0' ? 1 : 0))
    fprintf(out, "; with %zu other process%s%s", others, others == 1 ? "" : "es",
            *survivors.text != '\0' ? " in all" : "");
  const struct analysis_options *options = &analysis->options;
  if (options->from != 0 || options->to != 0)
    fprintf(out, "; growth is judged from %s to %s", format_duration(options->from).text,
            options->to != 0 ? format_duration(options->to).text : "the end");
  fprintf(out, "%s%s\n\n", *date.text != '\0' ? "; recorded " : "", date.text);
}

static void print_totals(FILE *out, const struct analysis *analysis) {
  const struct recording *recording = analysis->recording;
  fprintf(out, "  %-11s  %s\n",
          analysis->is_difference     ? "net change"
          : recording->is_of_mappings ? "resident"
                                      : "live",
          phrase_total(analysis, LIVE).text);
  if (analysis->left_behind.bytes > 0)
    fprintf(out, "  left behind  %s, in all, by processes that had ended\n",
            phrase_estimate(analysis->left_behind).text);
  if (recording->has_timeline)
    fprintf(out, "  peak         %s, at %s%s\n", phrase_estimate(analysis->total[AT_PEAK]).text,
            format_duration(recording->peak_time).text,
            analysis->options.pid != 0 ? " (its share of the peak of all processes)" : "");
  if (!recording->is_of_mappings)
    fprintf(out, "  allocated    %s\n",
            recording->has_allocated ? phrase_total(analysis, ALLOCATED).text : "unknown");
}

static void print_rss(FILE *out, const struct analysis *analysis,
                      const struct recorded_process *process) {
  struct rss_split split = rss_split_of(analysis, process);
  fprintf(out, "\nRSS of %s (pid %d%s) at %s: %s; highest %s\n", process->name, process->pid,
          process_is_running(process) ? "" : ", ended",
          phrase_time((double)split.time / SECOND).text, format_size(split.total).text,
          format_size(process->rss.highest).text);
  for (int part = 0; part < RSS_PART_COUNT; part++) {
    const struct rss_part_name *name = &rss_part_names[part];
    if (split.parts[part] == 0 && part != RSS_HEAP)
      continue;
    fprintf(out, "  %c %10s  %-16s %s", name->estimated ? '~' : ' ',
            format_size(split.parts[part]).text, name->label, name->meaning);
    if ((part == RSS_HEAP || part == RSS_ALLOCATOR) && split.live_error > 0)
      fprintf(out, " (± %s)", format_size(split.live_error).text);
    fputc('\n', out);
  }
  sentence_list notes = rss_notes(process, &split);
  ARRAY_EACH(note, notes)
    fprintf(out, "  %s\n", *note);
  sentences_free(&notes);
}

void report_text(FILE *out, const struct analysis *analysis, size_t top) {
  print_heading(out, analysis);
  print_answer(out, analysis, "", "  ");
  print_warnings(out, analysis, COMMENT_WARNING);
  fputc('\n', out);
  print_totals(out, analysis);
  fputc('\n', out);
  report_table(out, analysis, top);
  print_doubts(out, analysis, top);

  const struct recorded_process *largest[PROCESSES_SHOWN];
  size_t count = rss_largest_processes(analysis, largest, PROCESSES_SHOWN);
  for (size_t i = 0; i < count; i++)
    print_rss(out, analysis, largest[i]);
  if (count > 0)
    fprintf(out,
            "  ~ marks an estimate. A block that was never touched is live, but not resident.\n");
}

static void print_difference(FILE *out, const struct comparison *comparison,
                             const struct difference *difference) {
  fprintf(out, "  %11s ± %-10s  %10s  %10s  %-5s  ",
          phrase_change(difference->after - difference->before).text,
          comparison->knows_errors ? format_size(difference->error).text : "unknown",
          format_size(difference->before).text, format_size(difference->after).text,
          comparison->knows_errors && difference->within_noise && difference->error > 0 ? "noise"
                                                                                        : "");
  if (difference->site != NULL)
    print_site(out, difference->analysis, difference->site);
  fputs(difference->site != NULL ? "\n" : "total\n", out);
}

void report_comparison_text(FILE *out, const struct comparison *comparison, size_t top) {
  print_warnings(out, comparison->before, "warning: before: ");
  print_warnings(out, comparison->after, "warning: after: ");
  if (!comparison->knows_errors)
    fprintf(out, "A profile does not say how it was sampled, so any change may be noise.\n\n");
  else if (comparison->changed == 0)
    fprintf(out, "No change is larger than sampling noise.\n\n");
  else
    fprintf(out, "%zu change%s larger than sampling noise.\n\n", comparison->changed,
            comparison->changed == 1 ? " is" : "s are");
  fprintf(out, "  %11s   %-10s  %10s  %10s\n", "CHANGE", "95% ERROR", "BEFORE", "AFTER");
  for (size_t i = 0; i < comparison->sites.count && i < top; i++)
    print_difference(out, comparison, &comparison->sites.items[i]);
  if (comparison->sites.count > top)
    fprintf(out, "  and %zu more\n", comparison->sites.count - top);
  print_difference(out, comparison, &comparison->total);
  struct phrase before = phrase_date(comparison->before->recording);
  struct phrase after = phrase_date(comparison->after->recording);
  if (*before.text != '\0' && *after.text != '\0')
    fprintf(out, "\nRecorded %s and %s\n", before.text, after.text);
}
