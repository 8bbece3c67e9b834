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

static const struct shape bounded[] = {
    SHAPE(table), SHAPE(late_table), SHAPE(fifo_cache), SHAPE(random_cache), SHAPE(sessions),
    SHAPE(memo),  SHAPE(sawtooth),   SHAPE(spike),      SHAPE(scratch),      {NULL, NULL}};

static const struct shape leaks[] = {
    SHAPE(steady),           SHAPE(begun_late),      SHAPE(in_bursts),     SHAPE(beside_a_cache),
    SHAPE(under_a_sawtooth), SHAPE(with_a_spike),    SHAPE(after_a_table), SHAPE(backlog),
    SHAPE(of_many_parts),    SHAPE(of_many_callers), SHAPE(growing_array), {NULL, NULL}};

static const enum load loads[] = {LOAD_EVEN, LOAD_EVEN, LOAD_RISING, LOAD_FALLING, LOAD_THEN_IDLE};

const struct shape_set known_shapes = {bounded, leaks, loads, COUNT_OF(loads)};
