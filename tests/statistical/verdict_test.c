// Simulated call sites, from 2 seconds to 2 weeks long, go through the same histories and verdicts
// as real ones. In the shapes, time runs from 0 to 1 and amounts are in samples.
#include "src/analysis/verdict.h"

#include <stdio.h>

#include "src/analysis/estimate.h"
#include "tests/unit/unit.h"

enum { INTERVAL = 512 << 10, RUNS_PER_SHAPE = 200, NEVER = 2 };

struct simulation {
  uint64_t seed, duration;
  struct history *history;
  bool exact;         // blocks are so large that each is sampled
  double size;        // the scale of the shape
  double true_live;   // negative if the shape does not say
  double true_growth; // over the whole run at the final rate; 0 if the shape does not say
};

static double uniform(struct simulation *run, double low, double high) {
  return low + (high - low) * ((double)(next_random(&run->seed) >> 11) + 0.5) * 0x1p-53;
}

static double log_uniform(struct simulation *run, double low, double high) {
  return exp(uniform(run, log(low), log(high)));
}

static double exponential(struct simulation *run) {
  return -log(uniform(run, 0, 1));
}

static void block_of(struct simulation *run, double born, double died, double samples) {
  uint64_t start = (uint64_t)(born * (double)run->duration);
  int64_t bytes = (int64_t)(samples * INTERVAL);
  if (born < 1)
    history_add(&run->history, start, bytes);
  if (born < 1 && died < 1)
    history_remove(&run->history, start, (uint64_t)(died * (double)run->duration), bytes);
}

static void block(struct simulation *run, double born, double died) {
  block_of(run, born, died, 1);
}

// Moves `*time` to when a steady stream of allocations is next sampled, if that is before `end`.
static bool next_sample(struct simulation *run, double *time, double end, double rate) {
  return (*time += exponential(run) / rate) < end;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `time` is a declarator
#define EACH_SAMPLE(time, from, to, rate)                                                          \
  for (double time = (from); next_sample(run, &time, to, rate);)
// NOLINTEND(bugprone-macro-parentheses)

static void batch(struct simulation *run, double born, double died, double samples) {
  EACH_SAMPLE(time, born, born + 0.002, samples / 0.002)
    block(run, time, died < time ? time : died);
}

static void startup_table(struct simulation *run) {
  double loading = uniform(run, 0.002, 0.2);
  EACH_SAMPLE(time, 0, loading, run->size / loading)
    block(run, time, NEVER);
  run->true_live = run->size;
}

static void fifo_cache(struct simulation *run) {
  double lifetime = uniform(run, 0.03, 0.6);
  EACH_SAMPLE(time, 0, 1, run->size / lifetime)
    block(run, time, time + lifetime);
  run->true_live = run->size;
}

static void random_cache(struct simulation *run) {
  double full = uniform(run, 0.03, 0.6);
  EACH_SAMPLE(time, 0, 1, run->size / full)
    block(run, time, fmax(time, full) + full * exponential(run));
  run->true_live = run->size;
}

// The load only begins after a while, so the first blocks are still ageing late in the run.
static void late_cache(struct simulation *run) {
  double start = uniform(run, 0.2, 0.35), filling = uniform(run, 0.12, 0.25);
  EACH_SAMPLE(time, start, 1, run->size / filling)
    block(run, time, fmax(time, start + filling) + filling * exponential(run));
  run->true_live = run->size;
}

static void linear_warm_up(struct simulation *run) {
  double full = uniform(run, 0.25, 0.65);
  EACH_SAMPLE(time, 0, full, run->size / full)
    block(run, time, NEVER);
  run->true_live = run->size;
}

static void fading_warm_up(struct simulation *run) {
  double pace = uniform(run, 0.08, 0.3);
  EACH_SAMPLE(share, 0, 1, run->size)
    block(run, -pace * log(1 - share), NEVER);
  run->true_live = run->size * (1 - exp(-1 / pace));
}

static void sawtooth_of(struct simulation *run, double period, double height) {
  double phase = uniform(run, 0, period);
  EACH_SAMPLE(time, 0, 1, height / period)
    block(run, time, ceil((time + phase) / period) * period - phase);
}

static void sawtooth(struct simulation *run) {
  sawtooth_of(run, uniform(run, 0.03, 0.45), run->size);
}

static void bursts(struct simulation *run) {
  double count = uniform(run, 2, 15);
  EACH_SAMPLE(start, 0, 1, count)
    batch(run, start, start + uniform(run, 0.003, 0.04), run->size * uniform(run, 0.3, 1));
}

// The backlog wanders between empty and full.
static void queue(struct simulation *run) {
  double longest = uniform(run, 0.03, 0.15), wait = 0, served = 0, previous = 0;
  EACH_SAMPLE(time, 0, 1, run->size / longest) {
    wait += uniform(run, -4, 4) * longest * sqrt(time - previous);
    wait = fmin(fmax(wait, 0), longest);
    block(run, time, served = fmax(served, time + wait));
    previous = time;
  }
}

static void late_table(struct simulation *run) {
  batch(run, uniform(run, 0.3, 0.97), NEVER, run->size);
  batch(run, uniform(run, 0, 0.97), NEVER, run->size * uniform(run, 0, 1));
}

static void warm_up_with_churn(struct simulation *run) {
  linear_warm_up(run);
  sawtooth_of(run, uniform(run, 0.02, 0.1), run->size * uniform(run, 0.2, 1));
  run->true_live = -1;
}

static void steady_leak(struct simulation *run) {
  EACH_SAMPLE(time, 0, 1, run->size)
    block(run, time, NEVER);
  run->true_live = run->true_growth = run->size;
}

static void step_leak(struct simulation *run) {
  double steps = floor(uniform(run, 5, 25)), phase = uniform(run, 0, 0.99);
  for (int step = 0; step < steps; step++)
    batch(run, (step + phase) / steps, NEVER, run->size / steps);
  run->true_growth = run->size;
}

static void late_leak(struct simulation *run) {
  double onset = uniform(run, 0.2, 0.6);
  EACH_SAMPLE(time, onset, 1, run->size / (1 - onset))
    block(run, time, NEVER);
  run->true_live = run->size;
  run->true_growth = run->size / (1 - onset);
}

static void leak_until_the_load_ends(struct simulation *run) {
  double start = uniform(run, 0, 0.15), end = uniform(run, 0.85, 1);
  EACH_SAMPLE(time, start, end, run->size / (end - start))
    block(run, time, NEVER);
  run->true_live = run->size;
  run->true_growth = run->size / (end - start);
}

static void leak_after_table(struct simulation *run) {
  steady_leak(run);
  batch(run, uniform(run, 0, 0.1), NEVER, 200);
  run->true_live += 200;
}

static void leak_among_requests(struct simulation *run) {
  steady_leak(run);
  double in_flight = uniform(run, 5, 100), lifetime = uniform(run, 0.002, 0.03);
  EACH_SAMPLE(time, 0, 1, in_flight / lifetime)
    block(run, time, time + lifetime * exponential(run));
  run->true_live += in_flight;
}

static void leak_under_sawtooth(struct simulation *run) {
  steady_leak(run);
  sawtooth_of(run, uniform(run, 0.03, 0.2), run->size * uniform(run, 0.3, 2));
  run->true_live = -1;
}

static void leak_freed_at_exit(struct simulation *run) {
  double cleanup = uniform(run, 0.9, 0.995);
  EACH_SAMPLE(time, 0, cleanup, run->size / cleanup)
    block(run, time, uniform(run, cleanup, 1));
  run->true_growth = run->size / cleanup;
}

static void doubling_array(struct simulation *run) {
  run->exact = true;
  double time = uniform(run, 0.53, 1), size = run->size, replaced = NEVER;
  for (int doubling = 0; doubling < 8; doubling++, replaced = time, time /= 2, size /= 2)
    block_of(run, time, replaced, size);
}

struct shape {
  const char *name;
  void (*simulate)(struct simulation *run);
  bool leaks;
  enum verdict usual; // given plenty of samples
};

#define SHAPE(name, leaks, usual)                                                                  \
  { #name, name, leaks, usual }

static const struct shape shapes[] = {
    SHAPE(startup_table, false, STARTUP),
    SHAPE(fifo_cache, false, PLATEAU),
    SHAPE(random_cache, false, PLATEAU),
    SHAPE(late_cache, false, PLATEAU),
    SHAPE(linear_warm_up, false, PLATEAU),
    SHAPE(fading_warm_up, false, PLATEAU),
    SHAPE(sawtooth, false, PLATEAU),
    SHAPE(bursts, false, TRANSIENT),
    SHAPE(queue, false, PLATEAU),
    SHAPE(late_table, false, UNKNOWN),
    SHAPE(warm_up_with_churn, false, PLATEAU),
    SHAPE(steady_leak, true, GROWING),
    SHAPE(step_leak, true, GROWING),
    SHAPE(late_leak, true, GROWING),
    SHAPE(leak_until_the_load_ends, true, GROWING),
    SHAPE(leak_after_table, true, GROWING),
    SHAPE(leak_among_requests, true, GROWING),
    SHAPE(leak_under_sawtooth, true, GROWING),
    SHAPE(leak_freed_at_exit, true, GROWING),
    SHAPE(doubling_array, true, GROWING),
};

struct share {
  double hits, trials;
};

static void count(struct share *share, bool hit) {
  share->hits += hit;
  share->trials++;
}

static double percent(struct share share) {
  return 100 * share.hits / share.trials;
}

struct score {
  struct share verdicts[VERDICT_COUNT], live_covered, rate_covered;
};

static void simulate(const struct shape *shape, uint64_t seed, double smallest, double largest,
                     struct score *score) {
  struct simulation run = {.seed = hash_mix(seed), .true_live = -1};
  run.duration = (uint64_t)(log_uniform(&run, 2, 14 * 86400) * SECOND);
  run.size = log_uniform(&run, smallest, largest);
  shape->simulate(&run);

  struct course course = {tick_level(run.duration), run.duration, .ended = true};
  history_coarsen(run.history, course.level);
  course_add(&course, run.history, 0, INT64_MAX, run.exact ? 0 : INTERVAL);
  struct judgement judgement = verdict_judge(&course, 0);
  for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
    count(&score->verdicts[verdict], judgement.verdict == verdict);

  struct estimate live = {0};
  ARRAY_EACH(cohort, course.cohorts)
    if (cohort->died == STILL_LIVE)
      estimate_add(&live, (struct estimate){(int64_t)cohort->bytes, cohort->variance});
  if (run.true_live >= 0)
    count(&score->live_covered,
          fabs((double)live.bytes - run.true_live * INTERVAL) <= (double)estimate_error(live));
  double true_rate = run.true_growth * INTERVAL * SECOND / (double)run.duration;
  if (true_rate > 0 && judgement.verdict == GROWING)
    count(&score->rate_covered,
          fabs(judgement.rate.bytes_per_second - true_rate) <= judgement.rate.error);
  free(course.cohorts.items);
  free(run.history);
}

// Adds each shape's runs to `total`, and returns the share of the worst shape.
static double run_shapes(bool leaks, double smallest, double largest, struct score *total) {
  double worst = leaks ? 100 : 0;
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    if (shapes[i].leaks != leaks)
      continue;
    double before = total->verdicts[GROWING].hits;
    for (uint64_t run = 0; run < RUNS_PER_SHAPE; run++)
      simulate(&shapes[i], i << 32 | run, smallest, largest, total);
    double growing = 100 * (total->verdicts[GROWING].hits - before) / RUNS_PER_SHAPE;
    worst = leaks ? fmin(worst, growing) : fmax(worst, growing);
    printf("  %-24s %5.1f%% growing\n", shapes[i].name, growing);
  }
  printf("  of %.0f runs, %.2f%% growing; intervals cover %.1f%% of live bytes\n",
         total->verdicts[GROWING].trials, percent(total->verdicts[GROWING]),
         percent(total->live_covered));
  return worst;
}

TEST(bounded_sites_are_not_called_growing) {
  struct score score = {0};
  assert_true(run_shapes(false, 5, 1000, &score) < 5);
  assert_true(percent(score.verdicts[GROWING]) < 2);
  assert_in_range(percent(score.live_covered), 93, 96);
}

TEST(leaks_are_found_with_honest_errors) {
  struct score score = {0};
  assert_true(run_shapes(true, 30, 1000, &score) > 93);
  assert_true(percent(score.verdicts[GROWING]) > 95);
  printf("  intervals cover %.1f%% of rates\n", percent(score.rate_covered));
  assert_in_range(percent(score.live_covered), 93, 96);
  assert_in_range(percent(score.rate_covered), 93, 96);
}

TEST(leaks_of_just_30_samples_are_found) {
  struct score score = {0};
  run_shapes(true, 30, 30, &score);
  assert_true(percent(score.verdicts[GROWING]) > 95);
}

TEST(each_bounded_shape_gets_its_own_verdict) {
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    if (shapes[i].usual == UNKNOWN || shapes[i].leaks)
      continue;
    struct score score = {0};
    for (uint64_t run = 0; run < RUNS_PER_SHAPE; run++)
      simulate(&shapes[i], i << 32 | run, 100, 400, &score);
    printf("  %-24s %5.1f%% %s\n", shapes[i].name, percent(score.verdicts[shapes[i].usual]),
           verdict_names[shapes[i].usual]);
    assert_true(percent(score.verdicts[shapes[i].usual]) > 75);
  }
}

TEST(a_cache_whose_blocks_are_still_ageing_is_not_growing) {
  struct score score = {0};
  for (uint64_t run = 0; run < 5 * RUNS_PER_SHAPE; run++)
    simulate(&(struct shape)SHAPE(late_cache, false, PLATEAU), run, 100, 300, &score);
  printf("  %.1f%% growing\n", percent(score.verdicts[GROWING]));
  assert_true(percent(score.verdicts[GROWING]) < 0.5);
}

TEST(a_leak_of_a_few_samples_is_not_called_safe) {
  struct score score = {0};
  for (uint64_t run = 0; run < 5 * RUNS_PER_SHAPE; run++)
    simulate(&(struct shape)SHAPE(steady_leak, true, GROWING), run, 4, 20, &score);
  double cautious = percent(score.verdicts[UNKNOWN]) + percent(score.verdicts[GROWING]);
  printf("  %.1f%% unknown or growing\n", cautious);
  assert_true(cautious > 93);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bounded_sites_are_not_called_growing),
      cmocka_unit_test(leaks_are_found_with_honest_errors),
      cmocka_unit_test(leaks_of_just_30_samples_are_found),
      cmocka_unit_test(each_bounded_shape_gets_its_own_verdict),
      cmocka_unit_test(a_cache_whose_blocks_are_still_ageing_is_not_growing),
      cmocka_unit_test(a_leak_of_a_few_samples_is_not_called_safe),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
