#include "src/analysis/period.h"

#include <math.h>

#define SHORTEST_WORK (2 * (int64_t)SECOND)

// The share of a core that timers and housekeeping may take.
#define IDLE_CPU 0.02

// Running sums of bytes. `kept` and `released` are of the blocks that outlived a tick.
struct activity {
  double allocated[MAX_POINTS], freed[MAX_POINTS], kept[MAX_POINTS], released[MAX_POINTS];
  double cores[MAX_POINTS]; // CPU time, in ticks
};

static void sum_up(struct activity *sums, const batch_list *all) {
  ARRAY_EACH(batch, *all) {
    double lasting = batch->born < batch->died ? batch->bytes : 0;
    if (batch->born != NEVER) {
      sums->allocated[batch->born] += batch->bytes;
      sums->kept[batch->born] += lasting;
    }
    if (batch->died != NEVER) {
      sums->freed[batch->died] += batch->bytes;
      sums->released[batch->died] += lasting;
    }
  }
  for (int point = 1; point < MAX_POINTS; point++) {
    sums->allocated[point] += sums->allocated[point - 1];
    sums->freed[point] += sums->freed[point - 1];
    sums->kept[point] += sums->kept[point - 1];
    sums->released[point] += sums->released[point - 1];
  }
}

static void add_brief_blocks(struct activity *sums, const double *freed, int last) {
  double brief = 0, before = sums->freed[0];
  for (int point = 1; point <= last; point++) {
    brief += fmax(freed[point] - freed[point - 1] - (sums->freed[point] - before), 0);
    before = sums->freed[point];
    sums->allocated[point] += brief;
    sums->freed[point] += brief;
  }
}

// Where, in the last quarter, freeing began to outweigh allocating tenfold.
static int start_of_cleanup(const struct activity *sums, int last) {
  int start = last;
  double best = 0;
  for (int point = last - 1; point >= last - last / 4; point--) {
    double score =
        sums->released[last] - sums->released[point] - 10 * (sums->kept[last] - sums->kept[point]);
    start = score > best ? point : start;
    best = fmax(best, score);
  }
  // The clean-up began within the tick before, where that tick's allocations hide it.
  return start < last && start > 0 ? start - 1 : start;
}

// The knee after which allocating and freeing both fell to a tenth. A program that has loaded its
// tables and begins to serve allocates less, but frees more; or, if it has pools, it still
// computes.
static int start_of_idling(const struct activity *sums, int first, int last) {
  int knee = first;
  double mean = pace(sums->allocated, first, last);
  for (int point = first; point <= last; point++)
    if (sums->allocated[point] - mean * point > sums->allocated[knee] - mean * knee)
      knee = point;
  double quiet = pace(sums->allocated, first, knee) / 10;
  int rest = knee + 1 < last ? knee + 1 : knee; // the work may have ended within a tick
  bool idles = pace(sums->allocated, rest, last) < quiet &&
               pace(sums->freed, rest, last) <= fmax(pace(sums->freed, first, knee), quiet) / 10;
  bool computes =
      pace(sums->cores, rest, last) > fmax(pace(sums->cores, first, knee) / 3, IDLE_CPU);
  return idles && !computes ? knee : last;
}

// A table that is only loaded frees little on the way, whereas serving requests frees most.
static int end_of_early_work(const struct activity *sums, const struct period *period) {
  int end = start_of_idling(sums, 0, period->last);
  bool is_work =
      sums->freed[end] >= sums->allocated[end] / 3 && end * period->axis.tick >= SHORTEST_WORK;
  return is_work && end < period->last / 4 ? end : 0;
}

// Freeing measures the load if it goes on in most ticks of the busy time.
static void measure_work(struct period *period, const double *freed) {
  int ticks_with_frees = 0;
  for (int point = 1; point <= period->busy; point++)
    ticks_with_frees += freed[point] > freed[point - 1];
  bool is_even = 2 * ticks_with_frees > period->busy && period->observed <= period->settled;
  // One large batch that is freed at once is no more load than a few ordinary ticks.
  double most = 4 * pace(freed, 0, period->busy);
  for (int point = 1; point <= period->last; point++)
    period->work[point] =
        period->work[point - 1] + (is_even ? fmin(freed[point] - freed[point - 1], most) : 1);
  double scale = period->last / fmax(period->work[period->last], 1);
  for (int point = 1; point <= period->last; point++)
    period->work[point] *= scale;
}

void period_init(struct period *period, struct axis axis, int64_t observed_from, bool ended,
                 const batch_list *all, const struct effort *effort) {
  struct activity sums = {0};
  sum_up(&sums, all);
  *period = (struct period){.axis = axis, .ended = ended};
  period->observed = (int)fmin(axis_point_after(&axis, observed_from), axis.last);
  period->last = ended ? start_of_cleanup(&sums, axis.last) : axis.last;
  period->settled = period->last / 8;
  add_brief_blocks(&sums, effort->freed, axis.last);
  for (int point = 0; point <= axis.last; point++)
    sums.cores[point] = effort->cpu_time[point] / (double)axis.tick;
  period->busy = start_of_idling(&sums, period->settled, period->last);
  period->early_rest = end_of_early_work(&sums, period);
  measure_work(period, sums.freed);
}
