#include "src/analysis/growth.h"

#include <math.h>

// The first of these parts of a run is its start-up, and growth must last for one of them.
enum { PARTS = 8 };
// In a long run, a minute is enough.
#define LONG_ENOUGH (60 * (int64_t)SECOND)

// Where a process began to free much and to allocate next to nothing, in its last quarter.
static int start_of_cleanup(const double *kept, const double *released, int last) {
  int start = last;
  double best = 0;
  for (int point = last - 1; point >= last - last / 4; point--) {
    double score = (released[last] - released[point]) - PARTS * (kept[last] - kept[point]);
    start = score > best ? point : start;
    best = fmax(best, score);
  }
  return start;
}

static double pace(const double *sums, int from, int to) {
  return to > from ? (sums[to] - sums[from]) / (to - from) : 0;
}

// The knee after which allocating and freeing both fell to a tenth. A program that has loaded its
// tables and begins to serve allocates less, but frees more.
static int start_of_idling(const double *allocated, const double *freed, int first, int last) {
  int knee = first;
  double mean = pace(allocated, first, last);
  for (int point = first; point <= last; point++)
    if (allocated[point] - mean * point > allocated[knee] - mean * knee)
      knee = point;
  double busy = pace(allocated, first, knee);
  bool idles = pace(allocated, knee, last) < busy / 10 &&
               pace(freed, knee, last) <= fmax(pace(freed, first, knee), busy / 10) / 10;
  return idles ? knee : last;
}

void period_init(struct period *period, struct axis axis, int64_t observed_from, bool ended,
                 const batch_list *all) {
  *period = (struct period){.axis = axis, .last = axis.last, .ended = ended};
  period->observed = (int)fmin(axis_point_after(&axis, observed_from), axis.last);
  double allocated[MAX_POINTS] = {0}, kept[MAX_POINTS] = {0}, released[MAX_POINTS] = {0};
  ARRAY_EACH(batch, *all) {
    double lasting = batch->born < batch->died ? batch->bytes : 0;
    if (batch->born != NEVER) {
      allocated[batch->born] += batch->bytes;
      kept[batch->born] += lasting;
    }
    if (batch->died != NEVER) {
      period->freed[batch->died] += batch->bytes;
      released[batch->died] += lasting;
    }
  }
  for (int point = 1; point <= axis.last; point++) {
    allocated[point] += allocated[point - 1];
    kept[point] += kept[point - 1];
    released[point] += released[point - 1];
    period->freed[point] += period->freed[point - 1];
  }
  if (ended)
    period->last = start_of_cleanup(kept, released, axis.last);
  period->busy = start_of_idling(allocated, period->freed, period->last / PARTS, period->last);
}

// A stretch of a curve under test, with the ends of its thirds.
struct window {
  const struct period *period;
  const struct curve *curve;
  int settled; // the end of start-up
  int from, second, third, to;
};

static struct window window_of(const struct period *period, const struct curve *curve, int settled,
                               int from, int to) {
  int part = (to - from + 1) / 3;
  return (struct window){period, curve, settled, from, from + part, to - part, to};
}

static bool moves_in_each_third(const struct window *window, int sign) {
  const double *bytes = window->curve->bytes;
  return sign * (bytes[window->second] - bytes[window->from]) > 0 &&
         sign * (bytes[window->third] - bytes[window->second]) > 0 &&
         sign * (bytes[window->to] - bytes[window->third]) > 0;
}

static bool is_worth(struct change change, double samples) {
  return change.bytes * change.bytes >= samples * change.variance;
}

// What the last third would gain at the pace of the time from `since` up to it. Where the load
// fell, the pace is that for each byte freed.
static double expected_gain(const struct window *window, int since) {
  const double *bytes = window->curve->bytes, *freed = window->period->freed;
  int age = window->curve->age;
  double share = (double)(window->to - window->third) / (window->third - since);
  double work = freed[window->third - age] - freed[since - age];
  if (work > 0 && since - age >= window->period->observed)
    share = fmin(share, (freed[window->to - age] - freed[window->third - age]) / work);
  return share * (bytes[window->third] - bytes[since]);
}

static bool fades(const struct window *window, struct change whole, struct change last) {
  double within = expected_gain(window, window->from);
  // A leak that goes on after a much faster warm-up has to prove its own pace.
  if (2 * (window->to - window->from) >= window->to - window->settled &&
      is_worth(whole, AMPLE_SAMPLES) && last.bytes >= 0.75 * within)
    return false;
  return last.bytes < fmax(within, expected_gain(window, window->settled)) / 3;
}

// Before the collector came, even a cache seems only to have gained. What it did since tells.
static enum trend trend_since_observed(const struct window *window) {
  int observed = window->period->observed;
  if (observed <= window->from)
    return GROWS;
  struct change seen = curve_change(window->curve, observed - 1, window->to);
  if (seen.lost > seen.gained / 4)
    return LEVEL;
  bool is_long = 2 * (window->to - window->from) >= window->to - window->settled;
  return is_long && seen.bytes > 0 && is_worth(seen, HINT_SAMPLES - 1.5) ? GROWS : MAY_GROW;
}

static enum trend trend_of(const struct window *window, double largest_fall) {
  const struct curve *curve = window->curve;
  double rise = curve->bytes[window->to] - curve->bytes[window->from];
  if (rise <= 2 * largest_fall || !moves_in_each_third(window, 1))
    return LEVEL;
  struct change whole = curve_change(curve, window->from, window->to);
  if (!is_worth(whole, HINT_SAMPLES))
    return LEVEL;
  // In a full cache, the blocks that come are as many as those that go, give or take chance.
  struct change last = curve_change(curve, window->third, window->to);
  if (!is_worth((struct change){.bytes = last.bytes, .variance = 2 * last.lost_variance},
                HINT_SAMPLES))
    return LEVEL;
  enum trend most = trend_since_observed(window);
  if (fades(window, whole, last))
    return most > LEVEL && last.bytes > rise / 10 ? MAY_GROW : LEVEL;
  return is_worth(whole, PROOF_SAMPLES) || most == LEVEL ? most : MAY_GROW;
}

// The point from which the rise up to `to` stands out most, which is where a steady one began.
// Start-up counts only if it was no faster.
static int start_of_rise(const struct window *window) {
  const double *bytes = window->curve->bytes;
  int best = window->from, to = window->to, earliest = window->curve->age;
  if (pace(bytes, earliest, window->settled) > 2 * pace(bytes, window->from, to))
    earliest = window->settled;
  for (int point = earliest; point <= window->second; point++) {
    bool is_faster = point < window->from &&
                     pace(bytes, point, window->from) > 2 * pace(bytes, window->from, to);
    if (!is_faster &&
        pace(bytes, point, to) * sqrt(to - point) > pace(bytes, best, to) * sqrt(to - best))
      best = point;
  }
  return best;
}

static struct growth growth_until(const struct period *period, const struct curve *curve, int to) {
  struct growth best = {.trend = LEVEL};
  int part = period->last / PARTS, settled = curve->age + part;
  if (to - settled < 3 || curve->bytes[to] <= 0)
    return best;
  double largest_fall = curve_largest_fall(curve, settled, to, 1);
  for (int length = period->last; length >= 3 && best.trend != GROWS; length /= 2) {
    struct window window = window_of(period, curve, settled, (int)fmax(to - length, settled), to);
    enum trend trend = trend_of(&window, largest_fall);
    int span = to - window.from;
    if (span < part && span < LONG_ENOUGH / period->axis.tick && trend == GROWS)
      trend = MAY_GROW;
    // What stopped is of interest only if it is proven, and still held.
    if (to < period->last && (trend != GROWS || 2 * curve->bytes[period->last] <
                                                    curve->bytes[window.from] + curve->bytes[to]))
      continue;
    if (trend > best.trend)
      best = (struct growth){trend, start_of_rise(&window), to, curve->age, {.bytes = 0}};
  }
  if (best.trend != LEVEL)
    best.change = curve_change(curve, best.from, to);
  return best;
}

struct growth growth_of_curve(const struct period *period, const struct curve *curve) {
  if (period->busy < period->last) {
    struct growth stopped = growth_until(period, curve, period->busy);
    // A slow leak in a quiet program may have begun before a busy spell and outlasted it.
    if (stopped.trend == GROWS && pace(curve->bytes, period->busy, period->last) <
                                      pace(curve->bytes, stopped.from, period->busy) / 3)
      return stopped;
  }
  return growth_until(period, curve, period->last);
}

// The age by which nearly all had died that did, each counted by its bytes and its time.
static int age_of_survivors(const struct period *period, const batch_list *batches) {
  double by_age[MAX_POINTS] = {0}, total = 0;
  ARRAY_EACH(batch, *batches) {
    if (batch->died > period->last)
      continue;
    int age = batch->died - batch->born;
    by_age[age] += (double)batch->bytes * age;
    total += (double)batch->bytes * age;
  }
  int age = 0;
  for (double seen = 0; seen < 0.95 * total && age < period->last / 3;)
    seen += by_age[++age];
  return age;
}

struct growth growth_of_batches(const struct period *period, const batch_list *batches) {
  struct curve all, old;
  curve_init(&all, batches, 0);
  struct growth growth = growth_of_curve(period, &all);
  int age = growth.trend == GROWS ? 0 : age_of_survivors(period, batches);
  if (age == 0 || period->observed > period->last / PARTS)
    return growth;
  curve_init(&old, batches, age);
  struct growth survivors = growth_of_curve(period, &old);
  // Blocks that merely grow old, in a cache that has been full meanwhile, are no growth.
  bool has_room = curve_largest_fall(&all, survivors.from, survivors.until, -1) >=
                  survivors.change.bytes * 0.75;
  return survivors.trend == GROWS && has_room ? survivors : growth;
}

bool falls_steadily(const struct curve *curve, int from, int to) {
  struct window window = window_of(NULL, curve, from, from, to);
  return curve->bytes[from] - curve->bytes[to] > 2 * curve_largest_fall(curve, from, to, -1) &&
         moves_in_each_third(&window, -1) && is_worth(curve_change(curve, from, to), HINT_SAMPLES);
}
