#include "src/analysis/growth.h"

#include <math.h>

// Growth must last as long as start-up may; but in a long run, this is enough.
#define LONG_ENOUGH (60 * (int64_t)SECOND)

// A stretch of a curve under test, with the starts of its thirds.
struct window {
  const struct period *period;
  const struct curve *curve;
  int from, second, third, to;
};

static struct window window_of(const struct period *period, const struct curve *curve, int from,
                               int to) {
  int part = (to - from + 1) / 3;
  return (struct window){period, curve, from, from + part, to - part, to};
}

static bool is_worth(double bytes, double variance, double samples) {
  return bytes > 0 && bytes * bytes >= samples * variance;
}

// Whether the first two thirds each have this much of the window's pace, and the last that much.
static bool keeps_pace(const struct window *window, double early, double late) {
  const double *bytes = window->curve->bytes;
  double whole = pace(bytes, window->from, window->to);
  return pace(bytes, window->from, window->second) / whole > early &&
         pace(bytes, window->second, window->third) / whole > early &&
         pace(bytes, window->third, window->to) / whole > late;
}

static bool covers_half(const struct window *window) {
  return 2 * (window->to - window->from) >= window->to - window->period->settled;
}

// What the last third would gain at the pace of the time from `since` up to it. Where the load
// fell, that is the pace for each unit of work.
static double expected_gain(const struct window *window, int since) {
  const double *work = window->period->work;
  double before = pace(work, since, window->third), now = pace(work, window->third, window->to);
  return pace(window->curve->bytes, since, window->third) * (window->to - window->third) *
         (now < before ? now / before : 1);
}

static bool fades(const struct window *window, struct change whole, struct change last) {
  double within = expected_gain(window, window->from);
  // After a much faster warm-up, a leak counts if it is large and keeps its own pace.
  if (covers_half(window) && is_worth(whole.bytes, whole.variance, AMPLE_SAMPLES) &&
      last.bytes >= 0.75 * within)
    return false;
  return last.bytes < fmax(within, expected_gain(window, window->period->settled)) / 3;
}

// Frees from before the collector came are unknown, so even a cache seems only to have gained.
// Judge by what it did since.
static enum trend trend_since_observed(const struct window *window) {
  int observed = window->period->observed;
  if (observed <= window->from)
    return GROWS;
  struct change seen = curve_change(window->curve, (int)fmin(observed - 1, window->to), window->to);
  if (seen.lost > seen.gained / 4)
    return LEVEL;
  return covers_half(window) && is_worth(seen.bytes, seen.variance, 2.5) ? GROWS : MAY_GROW;
}

// The mean lifetime of the blocks that died in a stretch, if each lived about as long as those that
// died beside it; or 0.
static double wait_in_queue(const batch_list *batches, int from, int to) {
  double samples = 0, waits = 0, times = 0, wait_squares = 0, time_squares = 0, products = 0;
  ARRAY_EACH(batch, *batches) {
    double weight = batch->died > from && batch->died <= to ? samples_in(batch) : 0;
    double wait = batch->died - batch->born, time = batch->died;
    samples += weight;
    waits += weight * wait;
    times += weight * time;
    wait_squares += weight * wait * wait;
    time_squares += weight * time * time;
    products += weight * wait * time;
  }
  if (samples < 2)
    return 0;
  double mean = waits / samples, scatter = wait_squares - waits * mean;
  double spread = time_squares - times * times / samples, together = products - times * mean;
  if (samples >= HINT_SAMPLES && spread >= 1 && together > 0)
    scatter -= together * together / spread; // what a straight line explains
  return scatter <= waits * mean / 16 ? mean : 0;
}

// The level of a queue is as noisy as a cache's, but the wait in it is not. In a backlog that keeps
// lengthening, and by more than a falling load explains.
static bool is_backlog(const struct window *window) {
  const batch_list *batches = window->curve->batches;
  const double *work = window->period->work;
  if (batches == NULL || window->from != window->period->settled)
    return false;
  double before = wait_in_queue(batches, window->second, window->third);
  double now = wait_in_queue(batches, window->third, window->to);
  double slowdown =
      pace(work, window->second, window->third) / pace(work, window->third, window->to);
  struct change whole = curve_change(window->curve, window->from, window->to);
  return before > 0 && now - 1 >= 1.15 * before * fmax(slowdown, 1) &&
         is_worth(whole.bytes, whole.variance, PROOF_SAMPLES);
}

// The part of a stretch for which the batch was live.
static double share_of(const struct batch *batch, const int stretch[2]) {
  return fmax(fmin(batch->died, stretch[1]) - fmax(batch->born, stretch[0]), 0) /
         (stretch[1] - stretch[0]);
}

// Whether the mean level of the second stretch is this many samples' worth above that of the first.
// Each generation of blocks is sampled anew, so a mean is much surer than one moment's level.
static bool mean_rises(const batch_list *batches, const int first[2], const int second[2],
                       double samples) {
  double rise = 0, variance = 0;
  ARRAY_EACH(batch, *batches) {
    double share = share_of(batch, second) - share_of(batch, first);
    rise += share * batch->bytes;
    variance += share * share * batch->variance;
  }
  return is_worth(rise, variance, samples);
}

static double lowest(const double *bytes, const int stretch[2]) {
  double least = INFINITY;
  for (int point = stretch[0]; point < stretch[1]; point++)
    least = fmin(least, bytes[point]);
  return least;
}

static bool turns_over(const struct curve *curve, int from, int to) {
  return curve_change(curve, from, to).lost >= 0.75 * curve->bytes[from];
}

// What is copied again and again has no old blocks, and swings with each copy. It grows if its
// mean and its floor both keep rising, and by more than a rising load explains.
static bool is_ever_larger_copy(const struct window *window) {
  const batch_list *batches = window->curve->batches;
  const double *bytes = window->curve->bytes, *work = window->period->work;
  if (batches == NULL || window->from != window->period->settled)
    return false;
  const int early[] = {window->from, window->second}, middle[] = {window->second, window->third},
            late[] = {window->third, window->to + 1};
  double load = pace(work, window->third, window->to) / pace(work, window->from, window->second);
  int halfway = (window->third + window->to) / 2;
  return lowest(bytes, early) > 0 && lowest(bytes, middle) > lowest(bytes, early) &&
         lowest(bytes, late) >
             fmax(lowest(bytes, middle), 2 * fmax(load, 1) * lowest(bytes, early)) &&
         turns_over(window->curve, window->second, window->third) &&
         turns_over(window->curve, halfway, window->to) &&
         mean_rises(batches, early, late, AMPLE_SAMPLES) &&
         mean_rises(batches, early, middle, HINT_SAMPLES) &&
         mean_rises(batches, middle, late, HINT_SAMPLES);
}

static enum trend trend_of(const struct window *window, double largest_fall, enum proof proof) {
  const struct curve *curve = window->curve;
  double rise = curve->bytes[window->to] - curve->bytes[window->from];
  if (proof == PROOF_USUAL && rise > 0 &&
      ((rise > largest_fall && is_backlog(window)) || is_ever_larger_copy(window)))
    return trend_since_observed(window);
  if (rise <= 2 * largest_fall ||
      !(proof == PROOF_STRICT ? keeps_pace(window, 0.75, 0.75) : keeps_pace(window, 1 / 3.0, 0)))
    return LEVEL;
  struct change whole = curve_change(curve, window->from, window->to);
  struct change half = curve_change(curve, (window->from + window->to) / 2, window->to);
  struct change last = curve_change(curve, window->third, window->to);
  // In a full cache, the blocks that come are as many as those that go, give or take chance.
  if (!is_worth(whole.bytes, whole.variance, HINT_SAMPLES) ||
      !is_worth(half.bytes, 2 * half.lost_variance, PROOF_SAMPLES) ||
      !is_worth(last.bytes, 2 * last.lost_variance, HINT_SAMPLES))
    return LEVEL;
  enum trend most = trend_since_observed(window);
  if (most == LEVEL || fades(window, whole, last))
    return most != LEVEL && keeps_pace(window, 0, 1 / 3.0) ? MAY_GROW : LEVEL;
  double noise = whole.variance + curve_turnover(curve, window->period->settled, window->to);
  return is_worth(rise, noise, proof == PROOF_STRICT ? AMPLE_SAMPLES : PROOF_SAMPLES) ? most
                                                                                      : MAY_GROW;
}

// The point from which the rise stands out most, which is where a steady one began. Time before the
// window counts only if it was no faster, as a start-up would be.
static int start_of_rise(const struct window *window) {
  const double *bytes = window->curve->bytes;
  int best = window->from, to = window->to;
  double fastest = 2 * pace(bytes, window->from, to);
  int earliest = pace(bytes, 0, window->period->settled) > fastest ? window->period->settled : 0;
  for (int point = earliest; point <= window->second; point++)
    if (pace(bytes, point, window->from) <= fastest &&
        pace(bytes, point, to) * sqrt(to - point) > pace(bytes, best, to) * sqrt(to - best))
      best = point;
  return best;
}

// Tries windows that end at `to`, each half as long as the one before.
static struct growth growth_until(const struct period *period, const struct curve *curve, int to,
                                  enum proof proof) {
  struct growth best = {.trend = LEVEL};
  if (to - period->settled < 3 || curve->bytes[to] <= 0)
    return best;
  double largest_fall = curve_largest_fall(curve, period->settled, to, 1);
  for (int length = to; length >= 3 && best.trend != GROWS; length /= 2) {
    struct window window = window_of(period, curve, (int)fmax(to - length, period->settled), to);
    enum trend trend = trend_of(&window, largest_fall, proof);
    int span = to - window.from;
    if (trend == GROWS && span < period->settled && span < LONG_ENOUGH / period->axis.tick)
      trend = MAY_GROW;
    if (trend > best.trend)
      best =
          (struct growth){.trend = trend, .from = start_of_rise(&window), .until = to, .end = to};
  }
  if (best.trend != LEVEL)
    best.change = curve_change(curve, best.from, to);
  return best;
}

// The age, in units of work, by which 99% of the freed blocks were freed. Each is weighted by its
// bytes times its lifetime.
static double age_of_survivors(const struct period *period, const batch_list *batches, int end) {
  double by_age[MAX_POINTS] = {0}, total = 0, seen = 0;
  ARRAY_EACH(batch, *batches) {
    if (batch->died > end)
      continue;
    double weight = (double)batch->bytes * (batch->died - batch->born);
    by_age[(int)ceil(period->work[batch->died] - period->work[batch->born])] += weight;
    total += weight;
  }
  int age = 0;
  while ((seen += by_age[age]) < 0.99 * total && age < period->work[end] * .4)
    age++;
  return total > 0 && seen >= 0.75 * total ? fmax(age, 1) : 0;
}

static struct batch as_survivor(const struct growth *growth, struct batch batch) {
  if (growth->is_of_survivors)
    batch.died = batch.died <= growth->end ? growth->deaths[batch.died] : NEVER;
  return batch;
}

struct change growth_change(const struct growth *growth, const batch_list *batches) {
  struct change change = {0};
  ARRAY_EACH(batch, *batches)
    change_add(&change, as_survivor(growth, *batch), growth->from, growth->until);
  return change;
}

// Tests survivors alone: the blocks that outlived nearly all that were freed. That leaves out a
// cache or a sawtooth on the same path.
static struct growth growth_of_survivors(const struct period *period, const struct curve *all,
                                         int end, enum proof proof) {
  double age = age_of_survivors(period, all->batches, end);
  struct growth aging = {.end = end, .is_of_survivors = true};
  if (age == 0)
    return aging;
  for (int point = 0, earlier = 0; point <= end; point++) {
    while (period->work[point] - period->work[earlier + 1] >= age)
      earlier++;
    aging.deaths[point] = earlier;
  }
  batch_list survivors = {0};
  ARRAY_EACH(batch, *all->batches)
    if (as_survivor(&aging, *batch).died > batch->born)
      ARRAY_ADD(survivors, as_survivor(&aging, *batch));
  struct curve curve;
  curve_init(&curve, &survivors);
  struct growth growth = growth_until(period, &curve, aging.deaths[end], proof);
  free(survivors.items);
  // Blocks that merely grow old, in a cache that has been full meanwhile, are no growth.
  // Nor is one batch that is kept longer than the others.
  int middle = (growth.from + growth.until) / 2;
  if (curve_largest_fall(all, growth.from, end, -1) >= 0.75 * growth.change.bytes &&
      curve_largest_fall(all, middle, end, -1) >= 0.4 * growth.change.bytes &&
      2 * (growth.until - growth.from) >= end - growth.until)
    aging.trend = growth.trend;
  aging.from = growth.from;
  aging.until = growth.until;
  aging.change = growth.change;
  return aging;
}

static struct growth growth_up_to(const struct period *period, const struct curve *all, int end,
                                  enum proof proof) {
  struct growth growth = growth_until(period, all, end, proof);
  // Survivors need a usual lifetime to compare with, which a mixture of unrelated paths lacks.
  if (growth.trend == GROWS || all->batches == NULL || period->observed > period->settled ||
      proof == PROOF_STRICT)
    return growth;
  struct growth survivors = growth_of_survivors(period, all, end, proof);
  return survivors.trend == GROWS ? survivors : growth;
}

// Growth that stopped with the load counts if it is still held. But a slow leak may also have begun
// before a busy spell, and outlasted it.
static bool grew_until_idle(const struct period *period, const struct curve *all, enum proof proof,
                            struct growth *stopped) {
  *stopped = growth_up_to(period, all, period->busy, proof);
  double rise = stopped->change.bytes;
  double floor = stopped->is_of_survivors ? 0 : all->bytes[stopped->from];
  return stopped->trend == GROWS && all->bytes[period->last] >= floor + rise / 2 &&
         pace(all->bytes, period->busy, period->last) < rise / (stopped->until - stopped->from) / 3;
}

static struct growth growth_of(const struct period *period, const struct curve *all,
                               enum proof proof) {
  struct growth stopped;
  if (period->busy < period->last && grew_until_idle(period, all, proof, &stopped))
    return stopped;
  struct growth growth = growth_up_to(period, all, period->last, proof);
  if (growth.trend == GROWS || period->early_rest == 0)
    return growth;
  struct period shorter = *period;
  shorter.busy = period->early_rest;
  shorter.settled = shorter.busy / 8;
  if (!grew_until_idle(&shorter, all, proof, &stopped))
    return growth;
  // However long the rest that follows, a long spell of work is no start-up.
  bool is_long = (stopped.end - stopped.from) * period->axis.tick >= LONG_ENOUGH;
  stopped.trend = is_long ? GROWS : MAY_GROW;
  return stopped;
}

struct growth growth_of_curve(const struct period *period, const struct curve *curve) {
  return growth_of(period, curve, PROOF_USUAL);
}

struct growth growth_of_batches(const struct period *period, const batch_list *batches,
                                enum proof proof) {
  struct curve all;
  curve_init(&all, batches);
  return growth_of(period, &all, proof);
}

bool is_bounded(const struct period *period, const batch_list *batches) {
  double kept = 0, freed = 0;
  int first = NEVER, last = 0;
  ARRAY_EACH(batch, *batches) {
    *(batch->died <= period->last ? &freed : &kept) += samples_in(batch);
    first = batch->born < first ? batch->born : first;
    last = batch->born > last ? batch->born : last;
  }
  if (freed >= fmax(kept / 2, 1.5))
    return true;
  // The chance that a steady leak would have paused since the last of them.
  return kept > 1 && last < period->busy &&
         pow((last + 1.0 - first) / (period->busy + 1 - first), kept - 1) < 0.02;
}

bool moves_steadily(const struct curve *curve, int from, int to) {
  struct window window = window_of(NULL, curve, from, to);
  double change = curve->bytes[to] - curve->bytes[from];
  return fabs(change) > 2 * curve_largest_fall(curve, from, to, change > 0 ? 1 : -1) &&
         keeps_pace(&window, 1 / 3.0, 0);
}
