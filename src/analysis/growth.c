#include "src/analysis/growth.h"

#include <math.h>

#include "src/analysis/estimate.h"

// A stretch of a curve under test. `floor` is the level that the curve never falls below again.
struct window {
  const struct curve *curve;
  int from, last, ticks; // `ticks` is the length of the whole run
  struct change growth;
  double drawdown;
  double floor[HISTORY_TICKS];
};

static void window_init(struct window *window, const struct curve *curve, int from) {
  *window = (struct window){.curve = curve,
                            .from = from,
                            .last = curve->last,
                            .ticks = curve->last + 1,
                            .growth = curve_change(curve, from, curve->last),
                            .drawdown = curve_drawdown(curve, from)};
  window->floor[curve->last] = curve->bytes[curve->last];
  for (int tick = curve->last - 1; tick >= 0; tick--)
    window->floor[tick] = fmin(curve->bytes[tick], window->floor[tick + 1]);
}

static int tick_reaching(const struct window *window, double bytes) {
  int tick = 0;
  while (tick < window->last && window->floor[tick] < bytes)
    tick++;
  return tick;
}

static int tick_reaching_share(const struct window *window, double share) {
  double start = window->floor[window->from];
  return tick_reaching(window, start + share * (window->floor[window->last] - start));
}

// More than sampling noise, and more than the site's own ups and downs.
static bool is_substantial(const struct window *window, double samples) {
  struct change growth = window->growth;
  return growth.bytes > 0 && growth.bytes > 2 * window->drawdown &&
         growth.bytes * growth.bytes >= samples * growth.variance;
}

// Removes the largest rise, which may straddle two ticks, and returns it.
static double take_largest_jump(double *rises, int count) {
  int largest = 0;
  for (int i = 1; i + 1 < count; i++)
    if (rises[i] + rises[i + 1] > rises[largest] + rises[largest + 1])
      largest = i;
  double jump = rises[largest] + rises[largest + 1];
  rises[largest] = rises[largest + 1] = 0;
  return jump;
}

// Not one or two jumps, and not one short ramp.
static bool is_spread_out(const struct window *window) {
  int age = window->curve->age, first = age + (window->last - age) / 8,
      count = window->last - first;
  double rises[HISTORY_TICKS] = {0}, total = window->floor[window->last] - window->floor[first];
  for (int i = 0; i < count; i++)
    rises[i] = window->floor[first + i + 1] - window->floor[first + i];
  double jumps = take_largest_jump(rises, count);
  jumps += take_largest_jump(rises, count);
  return jumps < 0.9 * total &&
         tick_reaching_share(window, 0.9) - tick_reaching_share(window, 0.1) >= window->ticks / 5;
}

// Level for the last quarter of the run, and for longer than its own pauses explain. An array
// that doubles pauses twice as long each time.
static bool has_stalled(const struct window *window) {
  double step = fmax(window->drawdown, window->growth.bytes / 50);
  int top = tick_reaching(window, window->floor[window->last] - step), longest_pause = 0;
  for (int tick = tick_reaching(window, step), since = tick; tick <= top; tick++) {
    while (window->floor[tick] - window->floor[since] >= step && since < tick) {
      longest_pause = (int)fmax(longest_pause, tick - since);
      since++;
    }
  }
  int stall = window->last - top, unseen = (int)fmin(window->curve->age, window->ticks / 8.0);
  return stall > window->ticks / 2 ||
         (stall + unseen >= window->ticks / 4 && stall > 2.1 * longest_pause);
}

// A full cache takes in new blocks as fast as ever, but drops old ones to make room.
static bool is_replacing(const struct window *window) {
  struct change quarter = curve_change(window->curve, window->last * 3 / 4, window->last);
  return quarter.lost > 0 && quarter.bytes < 2.5 * sqrt(2 * quarter.lost_variance);
}

// The variance of the growth over a stretch: from sampling, or from coming in lumps.
static double growth_variance(const struct window *window, int from, int to) {
  const double *bytes = window->curve->bytes;
  double mean = (bytes[to] - bytes[from]) / (to - from), squares = 0;
  for (int tick = from + 1; tick <= to; tick++)
    squares += pow(window->floor[tick] - window->floor[tick - 1] - mean, 2);
  return fmax(squares, curve_change(window->curve, from, to).variance);
}

// Whether growth after `split` is under `share` of the rate before it, by `z` standard errors of
// what a steady rate would give.
static bool is_slower_after(const struct window *window, int split, double share, double z) {
  const double *bytes = window->curve->bytes;
  double part = (double)(window->last - split) / (window->last - window->from);
  double early = bytes[split] - bytes[window->from], late = bytes[window->last] - bytes[split];
  double variance = growth_variance(window, window->from, window->last) * part * (1 - part);
  return late / part < share * early / (1 - part) &&
         part * window->growth.bytes - late >= z * sqrt(variance);
}

static bool is_slowing(const struct window *window) {
  int span = window->last - window->from;
  return is_slower_after(window, window->from + span / 2, 0.6, 2.3) ||
         is_slower_after(window, window->last - span / 3, 0.5, 2.3);
}

// A cache that filled late: for the last eighth it has dropped as much as it took in.
static bool has_just_filled(const struct window *window) {
  int split = window->last - window->ticks / 8;
  struct change end = curve_change(window->curve, split, window->last);
  double expected = window->growth.bytes * (window->last - split) / (window->last - window->from);
  return end.lost > 0.75 * end.gained && end.bytes < expected / 4 &&
         expected - end.bytes > fmax(3 * sqrt(end.variance), window->drawdown);
}

static bool keeps_growing(const struct window *window, double samples) {
  return is_substantial(window, samples) && is_spread_out(window) && !has_stalled(window) &&
         !is_replacing(window) && !has_just_filled(window);
}

struct rate growth_rate(const struct curve *curve, int from) {
  double start = course_seconds(curve->course, from);
  double seconds = course_seconds(curve->course, curve->last) - start;
  if (seconds <= 0)
    return (struct rate){0};
  struct change change = curve_change(curve, from, curve->last);
  // Steps and waves move each end of the stretch as much as they move the curve off its line.
  double slope = change.bytes / seconds, scatter = 0, moved = change.gained + change.lost;
  for (int tick = from; tick <= curve->last; tick++) {
    double line = curve->bytes[from] + slope * (course_seconds(curve->course, tick) - start);
    scatter += pow(curve->bytes[tick] - line, 2) / (curve->last - from + 1);
  }
  double error = error_of(fmax(change.variance, scatter), moved > 0 ? change.variance / moved : 0);
  return (struct rate){slope, error / seconds};
}

// A pause longer than this is no accident of sampling, nor a wait for the next step.
static double longest_chance_gap(const struct window *window) {
  double events =
      pow(window->growth.bytes, 2) / growth_variance(window, window->from, window->last);
  return (window->last - window->from) * fmax(1 / 32.0, 5 / events);
}

// Leaves out a quiet start.
static struct rate rate_since_onset(const struct window *window) {
  int onset = tick_reaching_share(window, 0.01) - 1;
  bool late = onset - window->from > longest_chance_gap(window);
  return growth_rate(window->curve, late ? onset : window->from);
}

// A load often ends a little before its server does. The site then neither gains nor loses.
static int last_active_tick(const struct curve *curve) {
  struct window most;
  window_init(&most, curve, curve->last / 8);
  int top = tick_reaching_share(&most, 0.995), quiet = curve->last - top;
  bool is_idle = most.growth.bytes > 0 && quiet <= most.ticks / 5 &&
                 quiet > longest_chance_gap(&most) &&
                 curve_change(curve, top, curve->last).lost <= most.growth.bytes / 200;
  return is_idle ? top : curve->last;
}

static bool curve_grows(const struct curve *curve, struct rate *rate) {
  int span = curve->last - curve->age;
  struct window most, half;
  window_init(&most, curve, curve->age + span / 8);
  window_init(&half, curve, curve->age + span / 2);
  if (keeps_growing(&most, GROWTH_MIN_SAMPLES) && !is_slowing(&most)) {
    // A long warm-up at the same site would overstate the rate.
    *rate = rate_since_onset(is_slower_after(&most, half.from, 1, 3.5) ? &half : &most);
    return true;
  }
  // Growth that outlasts a warm-up gets no benefit of the doubt.
  if (keeps_growing(&half, 2 * GROWTH_MIN_SAMPLES) &&
      !is_slower_after(&half, (half.from + half.last) / 2, 0.75, 0)) {
    *rate = rate_since_onset(&half);
    return true;
  }
  return false;
}

// Those of a cache also grow in number for a while after it is full, but they go on to die.
static bool old_blocks_stay(const struct curve *old) {
  double died = 0;
  ARRAY_EACH(cohort, old->course->cohorts)
    died += cohort->born + old->age < cohort->died && cohort->died <= old->last ? cohort->bytes : 0;
  return died <= old->bytes[old->last] / 10;
}

bool growth_find(const struct curve *all, struct rate *rate) {
  struct curve active = *all;
  active.last = last_active_tick(all);
  if (curve_grows(&active, rate))
    return true;
  // Short-lived blocks can hide a leak at the same site. Look again at the old blocks alone,
  // provided that this does calm the curve.
  int ticks = all->last + 1;
  double fall = curve_drawdown(all, ticks / 8);
  for (int age = ticks / 16; fall > 0 && age > 0 && age <= ticks / 4; age *= 2) {
    struct curve old;
    curve_init(&old, all->course, age, all->last);
    if (curve_drawdown(&old, ticks / 8) <= fall / 3 && old_blocks_stay(&old) &&
        curve_grows(&old, rate))
      return true;
  }
  return false;
}
