#include "src/analysis/verdict.h"

#include "src/analysis/growth.h"

// Bytes, over the time that each row's process was judged.
struct course {
  struct estimate held;
  double early;        // of those held, from the first quarter
  double gained, lost; // in the second half
  double unjudged;
  double rate, rate_variance;
};

static void add_row(struct course *course, const struct analysis *analysis, const struct row *row) {
  const struct recording *recording = analysis->recording;
  const struct recorded_process *process = row_process(recording, row);
  double until = analysis->findings.judged_until[row->process] * SECOND - (double)process->start;
  if (isnan(until)) {
    course->unjudged += (double)row->amounts[AT_EXIT].bytes;
    return;
  }
  // Times are the starts of ticks, so the edge itself belongs to what came after.
  bool is_end = until >= (double)process->duration - 1;
  double end = is_end ? (double)process->duration + 1 : until - 1, half = until / 2 / SECOND;
  double per_byte = row_variance_per_byte(recording, row);
  COHORT_EACH(cohort, row->timeline) {
    double born = row->inherited ? 0 : (double)cohort->born, died = (double)cohort->died;
    double bytes = (double)cohort->bytes;
    bool at_end = born < end && end <= died, at_half = born < end / 2 && end / 2 <= died;
    if (at_end)
      estimate_add(&course->held, (struct estimate){cohort->bytes, bytes * per_byte});
    course->early += at_end && born < end / 4 ? bytes : 0;
    if (at_end == at_half)
      continue;
    *(at_end ? &course->gained : &course->lost) += bytes;
    course->rate += (at_end ? bytes : -bytes) / half;
    course->rate_variance += bytes * per_byte / half / half;
  }
}

static struct judgement describe(const struct analysis *analysis, const struct call_site *site) {
  struct course course = {0};
  ARRAY_EACH(row, site->rows)
    add_row(&course, analysis, *row);
  double held = (double)course.held.bytes;
  struct judgement out = {.rate = {course.rate, error_of(course.rate_variance, 0)},
                          .samples = held > 0 ? held * held / course.held.variance : 0};
  bool only_gains = course.gained - course.lost > held / 5 && course.lost < course.gained / 4;
  if (course.unjudged > held)
    out.doubt = DOUBT_TOO_SHORT;
  else if (held <= (double)site->bytes[AT_PEAK].bytes / 10)
    out.verdict = TRANSIENT;
  else if (course.early >= 0.9 * held)
    out.verdict = STARTUP;
  else if (out.samples < (only_gains ? AMPLE_SAMPLES : HINT_SAMPLES))
    out.doubt = DOUBT_TOO_FEW_SAMPLES;
  else if (only_gains)
    out.doubt = DOUBT_STILL_RISING;
  else
    out.verdict = PLATEAU;
  out.freed_at_exit = out.verdict != TRANSIENT && (double)site->bytes[AT_EXIT].bytes < held / 2;
  return out;
}

// Shares a finding's rate among the sites of its rows.
static void mark_growing(const struct analysis *analysis, const struct finding *finding,
                         struct call_site *const *site_of_row) {
  const struct row *rows = analysis->recording->rows.items;
  double total = 0;
  ARRAY_EACH(grown, finding->rows)
    total += fmax(grown->bytes, 0);
  ARRAY_EACH(grown, finding->rows) {
    struct call_site *site = site_of_row[grown->row - rows];
    if (site == NULL || grown->bytes <= 0)
      continue;
    struct judgement *judgement = &site->judgement;
    double share = grown->bytes / total;
    if (judgement->verdict != GROWING)
      judgement->rate = (struct rate){0, 0};
    if (judgement->verdict != GROWING || grown->bytes > site->example_growth) {
      site->example = grown->row;
      site->example_growth = grown->bytes;
    }
    judgement->verdict = GROWING;
    judgement->freed_at_exit = finding->freed_at_exit;
    judgement->rate.bytes_per_second += share * finding->rate.bytes_per_second;
    judgement->rate.error = hypot(judgement->rate.error, sqrt(share) * finding->rate.error);
  }
}

// The answer doubts these rows, so their sites must not be cleared.
static void mark_suspect(const struct analysis *analysis, struct call_site *const *site_of_row) {
  const struct finding *suspect = &analysis->findings.suspect;
  ARRAY_EACH(grown, suspect->rows) {
    struct call_site *site = site_of_row[grown->row - analysis->recording->rows.items];
    if (site != NULL && grown->bytes > 0 && site->judgement.verdict != UNKNOWN) {
      site->judgement.verdict = UNKNOWN;
      site->judgement.doubt = analysis->findings.doubt;
    }
  }
}

void verdicts_give(struct analysis *analysis, struct call_site *const *site_of_row) {
  ARRAY_EACH(site, analysis->sites)
    (*site)->judgement = analysis->recording->has_timeline
                             ? describe(analysis, *site)
                             : (struct judgement){.doubt = DOUBT_NO_TIMELINE};
  if (analysis->findings.answer == ANSWER_UNKNOWN)
    mark_suspect(analysis, site_of_row);
  ARRAY_EACH(finding, analysis->findings.list)
    mark_growing(analysis, finding, site_of_row);
}
