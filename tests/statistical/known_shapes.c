#include "tests/statistical/shapes.h"

static void table(struct simulation *run, uint32_t stack, double size) {
  double loading = log_uniform(run, 0.002, 0.2);
  EACH_SAMPLE(time, 0, loading, size / loading)
    simulate_block(run, time, KEPT, 1);
  simulate_row(run, stack);
}

// One in ten is loaded when it is first needed.
static void late_table(struct simulation *run, uint32_t stack, double size) {
  double start = uniform(run, 0, 1) < 0.1 ? uniform(run, 0.1, 0.9) : 0,
         loading = log_uniform(run, 0.002, 0.03);
  EACH_SAMPLE(time, start, start + loading, size / loading)
    simulate_block(run, time, KEPT, 1);
  simulate_row(run, stack);
}

static void fifo_cache(struct simulation *run, uint32_t stack, double size) {
  double lifetime = uniform(run, 0.03, 0.5);
  EACH_SAMPLE(time, 0, 1, size / lifetime)
    simulate_block(run, time, time + lifetime, 1);
  simulate_row(run, stack);
}

static void random_cache(struct simulation *run, uint32_t stack, double size) {
  double full = uniform(run, 0.03, 0.5);
  EACH_SAMPLE(time, 0, 1, size / full)
    simulate_block(run, time, fmax(time, full) + exponential(run, full), 1);
  simulate_row(run, stack);
}

static void sessions(struct simulation *run, uint32_t stack, double size) {
  double lifetime = log_uniform(run, 0.02, 0.15);
  EACH_SAMPLE(time, 0, 1, size / lifetime)
    simulate_block(run, time, time + exponential(run, lifetime), 1);
  simulate_row(run, stack);
}

static void memo(struct simulation *run, uint32_t stack, double size) {
  double fading = log_uniform(run, 0.02, 0.15);
  EACH_SAMPLE(unused, 0, 1, size)
    simulate_block(run, exponential(run, fading), KEPT, 1);
  simulate_row(run, stack);
}

static void sawtooth(struct simulation *run, uint32_t stack, double size) {
  double period = log_uniform(run, 0.04, 0.4);
  EACH_SAMPLE(time, 0, 1, size / period)
    simulate_block(run, time, period * ceil(time / period), 1);
  simulate_row(run, stack);
}

static void spike(struct simulation *run, uint32_t stack, double size) {
  double start = uniform(run, 0, 0.7), rise = log_uniform(run, 0.002, 0.05);
  double end = start + rise + uniform(run, 0, 0.2);
  EACH_SAMPLE(time, start, start + rise, size / rise)
    simulate_block(run, time, end, 1);
  simulate_row(run, stack);
}

static void scratch(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(time, 0, 1, 10 * size)
    simulate_block(run, time, time + 0.0005, 1);
  simulate_row(run, stack);
}

static void steady(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(time, 0, 1, size)
    simulate_block(run, time, KEPT, 1);
  simulate_row(run, stack);
}

static void begun_late(struct simulation *run, uint32_t stack, double size) {
  double start = uniform(run, 0.3, 0.85);
  EACH_SAMPLE(time, start, 1, size / (1 - start))
    simulate_block(run, time, KEPT, 1);
  simulate_row(run, stack);
}

static void in_bursts(struct simulation *run, uint32_t stack, double size) {
  double period = uniform(run, 0.03, 0.2);
  EACH_SAMPLE(time, 0, 1, size)
    simulate_block(run, period * floor(time / period), KEPT, 1);
  simulate_row(run, stack);
}

static void beside_a_cache(struct simulation *run, uint32_t stack, double size) {
  double lifetime = uniform(run, 0.02, 0.1);
  EACH_SAMPLE(time, 0, 1, size * 3 / lifetime)
    simulate_block(run, time, time + exponential(run, lifetime), 1);
  steady(run, stack, size);
}

static void under_a_sawtooth(struct simulation *run, uint32_t stack, double size) {
  double period = uniform(run, 0.05, 0.25);
  EACH_SAMPLE(time, 0, 1, size * 4 / period)
    simulate_block(run, time, period * ceil(time / period), 1);
  steady(run, stack, size);
}

static void with_a_spike(struct simulation *run, uint32_t stack, double size) {
  spike(run, stack, 5 * size);
  steady(run, stack, size);
}

static void after_a_table(struct simulation *run, uint32_t stack, double size) {
  table(run, stack, 5 * size);
  steady(run, stack, size);
}

static void backlog(struct simulation *run, uint32_t stack, double size) {
  double served = uniform(run, 0.2, 0.8);
  EACH_SAMPLE(time, 0, 1, size / (1 - served))
    simulate_block(run, time, time / served, 1);
  simulate_row(run, stack);
}

static void of_many_parts(struct simulation *run, uint32_t stack, double size) {
  int parts = (int)log_uniform(run, 3, 64);
  for (int part = 0; part < parts; part++)
    steady(run, simulate_call(run, stack, "part_%d", part), size / parts);
}

static void of_many_callers(struct simulation *run, uint32_t stack, double size) {
  int callers = (int)log_uniform(run, 3, 30);
  const char *name = recording_frame(run->recording, stack)->lines->function;
  uint32_t serve = simulate_call(run, run->main, "serve");
  for (int caller = 0; caller < callers; caller++)
    steady(run, simulate_call(run, simulate_call(run, serve, "handle_%d", caller), "%s", name),
           size / callers);
}

static void growing_array(struct simulation *run, uint32_t stack, double size) {
  double factor = uniform(run, 1.05, 1.3), next = 1;
  int64_t block_size = run->block_size;
  for (int step = 0; step < 60; step++, next /= factor)
    simulate_block(run, next / factor, step == 0 ? KEPT : next, size * next);
  run->block_size = (int64_t)size * SAMPLE;
  simulate_row(run, stack);
  run->block_size = block_size;
}

static void expiring_entries(struct simulation *run, uint32_t stack, double size) {
  double longest = uniform(run, 0.05, 0.4);
  EACH_SAMPLE(time, 0, 1, 2 * size / longest)
    simulate_block(run, time, time + uniform(run, 0, longest), 1);
  simulate_row(run, stack);
}

// Most entries are soon evicted, and a few hot ones stay twenty times as long.
static void cache_with_hot_entries(struct simulation *run, uint32_t stack, double size) {
  double brief = log_uniform(run, 0.003, 0.015);
  EACH_SAMPLE(time, 0, 1, size / (2 * brief))
    simulate_block(run, time,
                   time + exponential(run, uniform(run, 0, 1) < 0.05 ? 20 * brief : brief), 1);
  simulate_row(run, stack);
}

// The new copy is whole before the old one goes.
static void reloaded_table(struct simulation *run, uint32_t stack, double size) {
  double period = uniform(run, 0.08, 0.45), loading = 0.01;
  for (int round = 0; round * period < 1; round++)
    EACH_SAMPLE(time, round * period, round * period + loading, size / loading)
      simulate_block(run, time, (round + 1) * period + loading, 1);
  simulate_row(run, stack);
}

// A pool grows at each new record of demand, which comes ever more rarely.
static void high_water_pool(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(unused, 0, 1, size)
    simulate_block(run, log_uniform(run, 0.0001, 0.6), KEPT, 1);
  simulate_row(run, stack);
}

static void uneven_batches(struct simulation *run, uint32_t stack, double size) {
  double start = 0;
  while (start < 1) {
    double end = start + log_uniform(run, 0.02, 0.2);
    EACH_SAMPLE(time, start, end, size / 0.2)
      simulate_block(run, time, end, 1);
    start = end;
  }
  simulate_row(run, stack);
}

// One path fills it at the start, and another replaces each entry in turn.
static void refilled_cache(struct simulation *run, uint32_t stack, double size) {
  double turn = uniform(run, 0.1, 0.5);
  EACH_SAMPLE(time, 0, turn, size / turn)
    simulate_block(run, time / 100, time, 1);
  simulate_row(run, simulate_call(run, stack, "preload"));
  EACH_SAMPLE(time, 0, 1, size / turn)
    simulate_block(run, time, time + turn, 1);
  simulate_row(run, simulate_call(run, stack, "refresh"));
}

static void request_buffers(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(time, 0, 1, 20 * size)
    simulate_block(run, time, time + log_uniform(run, 0.0001, 0.05), 1);
  simulate_row(run, stack);
}

static void ever_faster(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(share, 0, 1, size)
    simulate_block(run, sqrt(share), KEPT, 1);
  simulate_row(run, stack);
}

static void on_an_error_path(struct simulation *run, uint32_t stack, double size) {
  double episodes = uniform(run, 10, 40);
  EACH_SAMPLE(start, 0, 1, episodes)
    EACH_SAMPLE(time, start, start + 0.01, size / episodes / 0.01)
      simulate_block(run, time, KEPT, 1);
  simulate_row(run, stack);
}

static void one_in_twenty_kept(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(time, 0, 1, 20 * size)
    simulate_block(run, time, uniform(run, 0, 20) < 1 ? KEPT : time + log_uniform(run, 0.001, 0.1),
                   1);
  simulate_row(run, stack);
}

static void by_day_only(struct simulation *run, uint32_t stack, double size) {
  double days = uniform(run, 4, 12);
  EACH_SAMPLE(time, 0, 1, 2 * size)
    if (fmod(time * days, 1) < 0.5)
      simulate_block(run, time, KEPT, 1);
  simulate_row(run, stack);
}

// Each cleaning frees a part of what has come since the last.
static void cleaned_in_part(struct simulation *run, uint32_t stack, double size) {
  double period = uniform(run, 0.04, 0.2), freed = uniform(run, 0.3, 0.8);
  EACH_SAMPLE(time, 0, 1, size / (1 - freed))
    simulate_block(run, time, uniform(run, 0, 1) < freed ? period * ceil(time / period) : KEPT, 1);
  simulate_row(run, stack);
}

static void at_any_depth(struct simulation *run, uint32_t stack, double size) {
  int depths = (int)uniform(run, 4, 40);
  for (int depth = 0; depth < depths; depth++) {
    stack = simulate_call(run, stack, depth % 2 ? "parse_list" : "parse_value");
    steady(run, simulate_call(run, stack, "new_node"), size / depths);
  }
}

static void inside_a_library(struct simulation *run, uint32_t stack, double size) {
  stack = simulate_call(run, stack, "lib_open");
  for (int part = 0; part < 12; part++) {
    steady(run, simulate_call(run, stack, "lib_part_%d", part), size / 12);
    request_buffers(run, simulate_call(run, stack, "lib_scratch_%d", part), 2);
  }
}

static void beside_a_reloaded_table(struct simulation *run, uint32_t stack, double size) {
  reloaded_table(run, simulate_call(run, stack, "reload"), 2 * size);
  steady(run, stack, size);
}

static const struct shape bounded[] = {SHAPE(table),
                                       SHAPE(late_table),
                                       SHAPE(fifo_cache),
                                       SHAPE(random_cache),
                                       SHAPE(sessions),
                                       SHAPE(memo),
                                       SHAPE(sawtooth),
                                       SHAPE(spike),
                                       SHAPE(scratch),
                                       SHAPE(expiring_entries),
                                       SHAPE(cache_with_hot_entries),
                                       SHAPE(reloaded_table),
                                       SHAPE(high_water_pool),
                                       SHAPE(uneven_batches),
                                       SHAPE(refilled_cache),
                                       SHAPE(request_buffers),
                                       {NULL, NULL}};

static const struct shape leaks[] = {SHAPE(steady),
                                     SHAPE(begun_late),
                                     SHAPE(in_bursts),
                                     SHAPE(beside_a_cache),
                                     SHAPE(under_a_sawtooth),
                                     SHAPE(with_a_spike),
                                     SHAPE(after_a_table),
                                     SHAPE(backlog),
                                     SHAPE(of_many_parts),
                                     SHAPE(of_many_callers),
                                     SHAPE(growing_array),
                                     SHAPE(ever_faster),
                                     SHAPE(on_an_error_path),
                                     SHAPE(one_in_twenty_kept),
                                     SHAPE(by_day_only),
                                     SHAPE(cleaned_in_part),
                                     SHAPE(at_any_depth),
                                     SHAPE(inside_a_library),
                                     SHAPE(beside_a_reloaded_table),
                                     {NULL, NULL}};

static const enum load loads[] = {LOAD_EVEN,      LOAD_EVEN,     LOAD_RISING,    LOAD_FALLING,
                                  LOAD_THEN_IDLE, LOAD_IN_WAVES, LOAD_AFTER_IDLE};

const struct shape_set known_shapes = {bounded, leaks, loads, COUNT_OF(loads)};
