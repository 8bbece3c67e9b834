#include "src/analysis/verdict.h"

#include <math.h>

#include "src/base/text.h"

const char *const verdict_names[VERDICT_COUNT] = {"unknown", "growing", "plateau", "startup",
                                                  "transient"};

// With this many, a leak is nearly always found.
enum { AMPLE_SAMPLES = 30, PLATEAU_MIN_SAMPLES = 4 };

// The last tick before the process began to free everything on its way out.
static int tick_before_cleanup(const struct curve *curve) {
  int top = curve->last, earliest = curve->last - curve->last / 4;
  for (int tick = top; tick > earliest && curve->bytes[tick - 1] >= curve->bytes[tick]; tick--)
    if (curve->bytes[tick - 1] > curve->bytes[top])
      top = tick - 1;
  bool fell = curve->bytes[curve->last] <= curve->bytes[top] / 2;
  bool long_gone = curve->bytes[curve->last - curve->last / 8] <= curve->bytes[curve->last];
  return curve->course->ended && fell && !long_gone ? top : curve->last;
}

static double samples_in(struct change change) {
  return change.bytes == 0 ? 0 : change.bytes * change.bytes / change.variance;
}

static int compare_doubles(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

// Nearly empty for a good part of the last half of the run, or for good since.
static bool is_transient(const struct curve *curve, double highest) {
  double late[HISTORY_TICKS];
  int count = 0, first_held = curve->last;
  for (int tick = curve->last; tick >= 0; tick--) {
    highest = fmax(highest, curve->bytes[tick]);
    if (tick >= curve->last / 2)
      late[count++] = curve->bytes[tick];
  }
  if (curve->bytes[curve->last] <= highest / 10 &&
      curve->bytes[curve->last * 7 / 8] <= highest / 10)
    return true;
  while (first_held > 0 && curve->bytes[first_held - 1] > highest / 10)
    first_held--;
  // What a site holds for the first time, late in the run, may yet stay.
  bool came_and_went = curve_drawdown(curve, 0) >= highest / 2 && first_held > curve->last * 3 / 4;
  qsort(late, count, sizeof *late, compare_doubles);
  return late[count / 2] <= highest / 10 && came_and_went;
}

// Nearly all that it holds dates from the first quarter, which is no accident of sampling.
static bool is_startup(const struct curve *curve, struct change held) {
  for (int parts = 64; parts >= 4; parts /= 2) {
    double later = curve_change(curve, curve->last / parts, curve->last).gained;
    if (later <= held.bytes / 10 && pow(parts, -samples_in(held)) < 0.05)
      return true;
  }
  return false;
}

// Higher at the end, by `share` and beyond noise, than ever up to `split`.
static bool outgrew(const struct curve *curve, int split, double share) {
  double held = curve->bytes[curve->last], earlier = 0;
  for (int tick = curve->last / 8; tick <= split; tick++)
    earlier = fmax(earlier, curve->bytes[tick]);
  double noise = 2 * sqrt(curve_change(curve, split, curve->last).variance);
  return held - earlier >
         fmax(share * held, fmax(noise, curve_drawdown(curve, curve->last / 8) / 2));
}

static bool is_still_rising(const struct curve *curve) {
  return outgrew(curve, curve->last * 3 / 4, 0.05) || outgrew(curve, curve->last / 2, 0.4);
}

// Too few samples to tell a level from a slow leak.
static bool lacks_samples(const struct curve *curve, struct change held) {
  struct change most = curve_change(curve, curve->last / 8, curve->last);
  struct change half = curve_change(curve, curve->last / 2, curve->last);
  bool may_leak = half.bytes > held.bytes / 5 && half.lost < half.gained / 4;
  double mean = 0, variance = 0;
  for (int tick = curve->last / 2; tick <= curve->last; tick += 4) {
    struct change level = curve_change(curve, -1, tick);
    mean = fmax(mean, level.bytes);
    variance = fmax(variance, level.variance);
  }
  return mean * mean < PLATEAU_MIN_SAMPLES * variance ||
         (may_leak && samples_in(most) < AMPLE_SAMPLES);
}

static void classify_bounded(const struct curve *curve, struct change held, double highest,
                             struct judgement *out) {
  if (is_transient(curve, highest))
    out->verdict = TRANSIENT;
  else if (held.bytes > 0 && is_startup(curve, held) && !is_still_rising(curve))
    out->verdict = STARTUP;
  else if (lacks_samples(curve, held))
    out->doubt = TOO_FEW_SAMPLES;
  else if (is_still_rising(curve))
    out->doubt = STILL_RISING;
  else
    out->verdict = PLATEAU;
}

struct judgement verdict_judge(const struct course *course, double highest) {
  struct curve curve;
  int last = course_ticks(course) - 1;
  curve_init(&curve, course, 0, last);
  curve.last = tick_before_cleanup(&curve);
  struct change held = curve_change(&curve, -1, curve.last);
  struct judgement out = {.held = held.bytes,
                          .samples = samples_in(held),
                          .freed_at_exit = curve.last < last,
                          .duration = course->duration};
  if (held.bytes > 0 && growth_find(&curve, &out.rate)) {
    out.verdict = GROWING;
  } else {
    out.rate = growth_rate(&curve, curve.last / 2);
    classify_bounded(&curve, held, highest, &out);
  }
  out.freed_at_exit &= out.verdict != TRANSIENT;
  return out;
}

static char *advise_more_samples(const struct judgement *judgement, int64_t interval) {
  double samples = fmax(judgement->samples, 1), factor = fmax(AMPLE_SAMPLES / samples, 2);
  int64_t finer = (int64_t)exp2(floor(log2(fmax((double)interval / factor, 1))));
  return must_format("too few samples: use -i %ld%s, or run for %s",
                     finer >= 1024 ? finer >> 10 : finer, finer >= 1024 ? "K" : "",
                     format_duration((uint64_t)((double)judgement->duration * factor)).text);
}

char *verdict_advice(const struct judgement *judgement, int64_t interval) {
  switch (judgement->doubt) {
  case RUN_TOO_SHORT:
    return must_format("its process ran for under %s: run it for a few seconds",
                       format_duration(SHORTEST_JUDGED_RUN).text);
  case TOO_FEW_SAMPLES:
    return advise_more_samples(judgement, interval);
  case STILL_RISING:
    return must_format("still rising, but not steadily: run for %s",
                       format_duration(3 * judgement->duration).text);
  case NO_TIMELINE:
    break;
  }
  return must_copy_text("one profile has no timeline: give the folder that `heapprof run` wrote");
}
