#include "src/report/phrases.h"

#include <string.h>

#include "src/analysis/names.h"

#define PHRASE(...)                                                                                \
  ({                                                                                               \
    struct phrase phrase_;                                                                         \
    snprintf(phrase_.text, sizeof phrase_.text, __VA_ARGS__);                                      \
    phrase_;                                                                                       \
  })

const char *const grouping_titles[] = {"CALL SITE", "FUNCTION", "MODULE", "THREAD", "PROCESS"};

struct phrase phrase_estimate(struct estimate estimate) {
  int64_t error = estimate_error(estimate);
  if (error == 0)
    return PHRASE("%s", format_size(estimate.bytes).text);
  return PHRASE("%s ± %s", format_size(estimate.bytes).text, format_size(error).text);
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
  return PHRASE("%s%s/%s ± %s/%s", rate.bytes_per_second > 0 ? "+" : "",
                format_size(llround(rate.bytes_per_second * units[unit].seconds)).text, per,
                format_size(llround(rate.error * units[unit].seconds)).text, per);
}

struct phrase phrase_change(int64_t bytes) {
  return PHRASE("%s%s", bytes > 0 ? "+" : "", format_size(bytes).text);
}

struct phrase phrase_headline(const struct analysis *analysis) {
  static const char *const nouns[] = {"call site", "function", "module", "thread", "process"};
  const char *noun = nouns[analysis->options.by];
  if (!recording_has_timeline(analysis->recording))
    return PHRASE("One profile cannot show what is growing.");
  if (analysis->growing == 1)
    return PHRASE("1 %s keeps growing.", noun);
  if (analysis->growing > 1)
    return PHRASE("%zu %s%s keep growing.", analysis->growing, noun,
                  analysis->options.by == BY_PROCESS ? "es" : "s");
  int64_t unjudged = 0, total = analysis->total[LIVE].bytes;
  ARRAY_EACH(site, analysis->sites)
    unjudged += (*site)->judgement.verdict == UNKNOWN ? (*site)->bytes[LIVE].bytes : 0;
  if (analysis->sites.count == 0)
    return PHRASE("No allocation was sampled.");
  if (unjudged > total / 10)
    return PHRASE("No growth was found, but %.0f%% of the live heap could not be judged.",
                  100.0 * (double)unjudged / (double)total);
  return PHRASE("No growth was found.");
}

void print_site(FILE *out, const struct call_site *site) {
  fprintf(out, "%s%s%s", site->name, *site->place != '\0' ? "  " : "", site->place);
}

static void print_callers(FILE *out, const struct call_site *site, const char *indent,
                          size_t most) {
  const struct witness *witness = &site->witness;
  struct frame_cursor cursor = {0};
  struct source_frame frame;
  for (size_t i = 0; i <= witness->folded + most &&
                     frame_next(witness->profile, witness->sample, &cursor, &frame);
       i++) {
    if (i <= witness->folded)
      continue;
    char *name = name_bare(frame.source->function), *place = frame_place(frame);
    fprintf(out, "%s    from %s%s%s\n", indent, name, *place != '\0' ? "  " : "", place);
    bool is_main = strcmp(name, "main") == 0;
    free(name);
    free(place);
    if (is_main)
      break;
  }
}

void print_growing(FILE *out, const struct analysis *analysis, const char *indent, size_t most,
                   size_t callers) {
  size_t shown = 0;
  ARRAY_EACH(each, analysis->sites) {
    const struct call_site *site = *each;
    if (site->judgement.verdict != GROWING || shown++ >= most)
      continue;
    fprintf(out, "%s%s  ", indent, phrase_rate(site->judgement.rate).text);
    print_site(out, site);
    fputs(site->judgement.freed_at_exit ? "  (freed at exit)\n" : "\n", out);
    if (analysis->options.by == BY_SITE || analysis->options.by == BY_FUNCTION)
      print_callers(out, site, indent, callers);
  }
  if (shown > most)
    fprintf(out, "%sand %zu more\n", indent, shown - most);
}

void print_advice(FILE *out, const struct analysis *analysis, const char *indent, size_t top,
                  size_t most) {
  unsigned given = 0;
  for (size_t i = 0; i < analysis->sites.count && i < top && most > 0; i++) {
    const struct call_site *site = analysis->sites.items[i];
    unsigned kind = 1U << site->judgement.doubt;
    if (site->judgement.verdict != UNKNOWN || (given & kind) ||
        site->bytes[analysis->shown].bytes == 0)
      continue;
    char *advice = verdict_advice(&site->judgement, analysis->recording->live->period);
    fprintf(out, "%sunknown (%s): %s.\n", indent, site->name, advice);
    free(advice);
    given |= kind;
    most--;
  }
}

void print_warnings(FILE *out, const struct analysis *analysis, const char *prefix) {
  if (!analysis->recording->finished)
    fprintf(out, "%s%s\n", prefix, UNFINISHED_WARNING);
  ARRAY_EACH(warning, analysis->warnings)
    fprintf(out, "%s%s\n", prefix, *warning);
}
