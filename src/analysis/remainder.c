#include "src/analysis/remainder.h"

#include "src/analysis/blame.h"
#include "src/analysis/rss.h"
#include "src/common/hash.h"

// An allocator's caches and arenas add this much to a healthy process as they warm up.
enum { LEAST_RISE = 4 << 20 };

struct remainder {
  const struct period *period;
  const batch_list *sampled;
  struct curve curve, rss;
  double pinned;         // on jemalloc: the free parts of slabs that live blocks keep resident
  double pinned_by_most; // by the stack that pins most, which is `stack`
  uint32_t stack;
};

static void sum_pinned(struct remainder *remainder, const struct recording *recording,
                       const struct recorded_process *process) {
  struct map sums = {0};
  ARRAY_EACH(row, recording->rows) {
    if (row->kind != ROW_PINNED || row_process(recording, row) != process)
      continue;
    double *sum = map_find(&sums, hash_mix(row->stack), NULL, NULL);
    if (sum == NULL)
      map_add(&sums, hash_mix(row->stack), sum = NEW(double));
    remainder->pinned += (double)row->amounts[LIVE].bytes;
    if ((*sum += (double)row->amounts[LIVE].bytes) > remainder->pinned_by_most) {
      remainder->pinned_by_most = *sum;
      remainder->stack = row->stack;
    }
  }
  map_free_items(&sums);
}

// RSS is exact, so the remainder has the sampling error of what is taken from it.
static bool stands_out(const struct remainder *remainder, struct growth *growth, double share) {
  double rise = growth->change.bytes;
  growth->change.variance =
      batches_change(remainder->sampled, growth->from, growth->until).variance;
  return rise >= fmax(share * remainder->rss.bytes[growth->until], LEAST_RISE) &&
         rise * rise >= PROOF_SAMPLES * growth->change.variance;
}

// Where RSS is level, the allocator has only kept what the heap gave up.
static bool rises_with_rss(const struct remainder *remainder, struct growth *growth) {
  *growth = growth_of_curve(remainder->period, &remainder->curve);
  const double *rss = remainder->rss.bytes;
  return growth->trend == GROWS && stands_out(remainder, growth, MATERIAL) &&
         rss[growth->until] - rss[growth->from] >= growth->change.bytes / 2;
}

// Bytes allocated and freed for each tick of a stretch.
static double activity(const batch_list *sampled, int from, int to) {
  double bytes = 0;
  ARRAY_EACH(batch, *sampled)
    bytes += (double)batch->bytes * ((batch->born > from && batch->born <= to) +
                                     (batch->died > from && batch->died <= to));
  return bytes / (to - from);
}

// Whether, after start-up, a fall of the heap has left most of RSS to the allocator.
static bool was_left_high(const struct remainder *remainder, struct growth *growth) {
  const double *bytes = remainder->curve.bytes;
  int end = remainder->period->axis.last, settled = remainder->period->settled;
  int from = 0, until = 0;
  while (until < end && bytes[until] < 0.95 * bytes[end])
    until++;
  for (int point = 0; point < until; point++)
    from = bytes[point] <= 0.05 * bytes[end] ? point : from;
  double rise = bytes[end] - fmax(bytes[from], 0);
  *growth = (struct growth){GROWS, from, until, {.bytes = rise, .gained = rise}, .end = until};
  return until > settled && from != until && stands_out(remainder, growth, 0.5) &&
         curve_largest_fall(&remainder->curve, until, end, 1) <= rise / 4;
}

// Otherwise the program may yet use that memory again, or the allocator give it back.
static bool is_stranded(const struct remainder *remainder, const struct growth *growth) {
  int end = remainder->period->axis.last, until = growth->until;
  return remainder->pinned >= growth->change.bytes / 2 ||
         (end - until >= remainder->period->settled && end > until &&
          activity(remainder->sampled, until + 1, end + 1) <
              activity(remainder->sampled, growth->from, until) / 10);
}

bool remainder_finding(const struct recording *recording, struct frames *frames,
                       const struct recorded_process *process, const struct period *period,
                       const batch_list *sampled, struct finding *finding) {
  struct remainder remainder = {.period = period, .sampled = sampled};
  if (process->most_anonymous < LEAST_RISE ||
      !rss_add_readings(process, READING_REMAINDER, &period->axis, remainder.curve.bytes))
    return false;
  rss_add_readings(process, READING_PRIVATE, &period->axis, remainder.rss.bytes);
  if (curve_largest_fall(&remainder.curve, 0, period->axis.last, -1) < LEAST_RISE)
    return false;
  struct growth growth;
  bool is_steady = rises_with_rss(&remainder, &growth);
  if (!is_steady && !was_left_high(&remainder, &growth))
    return false;
  sum_pinned(&remainder, recording, process); // this late because it reads all rows
  if (!is_steady && !is_stranded(&remainder, &growth))
    return false;
  *finding = finding_of_growth(period, &growth, growth.change);
  finding->kind = FINDING_ALLOCATOR;
  finding->is_stranded = !is_steady;
  finding->went_idle &= is_steady;
  finding->process = process;
  finding->process_count = 1;
  if (remainder.pinned >= growth.change.bytes / 2 &&
      remainder.pinned_by_most >= remainder.pinned / 4) {
    frames_path(frames, remainder.stack, FOLD_RECURSION, &finding->path);
    finding_name_calls(finding, NULL);
  }
  return true;
}
