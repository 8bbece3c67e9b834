#include "tests/statistical/shapes.h"

// When the young half is full, the old half goes.
static void two_generations(struct simulation *run, uint32_t stack, double size) {
  double period = log_uniform(run, 0.03, 0.25);
  EACH_SAMPLE(time, 0, 1, size / period / 2)
    simulate_block(run, time, period * (ceil(time / period) + 1), 1);
  simulate_row(run, stack);
}

static void loaded_in_stages(struct simulation *run, uint32_t stack, double size) {
  for (int stage = 0; stage < 4; stage++) {
    double start = uniform(run, 0, 0.3);
    EACH_SAMPLE(time, start, start + 0.01, size / 4 / 0.01)
      simulate_block(run, time, KEPT, 1);
  }
  simulate_row(run, stack);
}

// Entries have a time to live, but go only when a sweep comes by.
static void swept_cache(struct simulation *run, uint32_t stack, double size) {
  double life = uniform(run, 0.02, 0.25), period = uniform(run, 0.02, 0.12);
  EACH_SAMPLE(time, 0, 1, size / (life + period))
    simulate_block(run, time, period * ceil((time + life) / period), 1);
  simulate_row(run, stack);
}

// Many clients connect at once, and each is replaced when it leaves.
static void connections(struct simulation *run, uint32_t stack, double size) {
  double stay = log_uniform(run, 0.02, 0.6);
  EACH_SAMPLE(time, 0, 0.01, size / 0.01)
    simulate_block(run, time, time + exponential(run, stay), 1);
  EACH_SAMPLE(time, 0, 1, size / stay)
    simulate_block(run, time, time + exponential(run, stay), 1);
  simulate_row(run, stack);
}

static void occasional_exports(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(start, 0, 0.92, 3)
    EACH_SAMPLE(time, start, start + 0.04, size / 0.04)
      simulate_block(run, time, start + 0.05, 1);
  simulate_row(run, stack);
}

// The queue fills while its consumer is away, and is then worked off.
static void backlog_that_clears(struct simulation *run, uint32_t stack, double size) {
  double away = uniform(run, 0.1, 0.6), length = uniform(run, 0.05, 0.2);
  EACH_SAMPLE(time, 0, 1, size / length) {
    double wait = time < away ? 0 : fmax(length - (time - away) * 2 / 3, 0);
    simulate_block(run, time, time + wait + 0.001, 1);
  }
  simulate_row(run, stack);
}

// A new word is ever rarer, in a language that has only so many.
static void interned_words(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(unused, 0, 1, size)
    simulate_block(run, exponential(run, log_uniform(run, 0.001, 0.15)), KEPT, 1);
  simulate_row(run, stack);
}

static void per_request(struct simulation *run, uint32_t stack, double size) {
  EACH_SAMPLE(time, 0, 1, 15 * size)
    simulate_block(run, time, time + exponential(run, 0.002), 1);
  simulate_row(run, stack);
}

static void leak_between(struct simulation *run, double from, double to, double size) {
  EACH_SAMPLE(time, from, to, size / (to - from))
    simulate_block(run, time, KEPT, 1);
}

static void worse_after_a_change(struct simulation *run, uint32_t stack, double size) {
  leak_between(run, 0, 1, size / 4);
  leak_between(run, uniform(run, 0.3, 0.75), 1, size * 3 / 4);
  simulate_row(run, stack);
}

static void among_connections(struct simulation *run, uint32_t stack, double size) {
  leak_between(run, 0, 1, size);
  connections(run, stack, size / 2);
}

static void past_the_sweep(struct simulation *run, uint32_t stack, double size) {
  leak_between(run, 0, 1, size);
  swept_cache(run, stack, 2 * size);
}

static void between_exports(struct simulation *run, uint32_t stack, double size) {
  leak_between(run, 0, 1, size);
  occasional_exports(run, stack, 3 * size);
}

// Each reload makes a new copy, and a part of the old one stays.
static void at_each_reload(struct simulation *run, uint32_t stack, double size) {
  double period = uniform(run, 0.02, 0.12);
  for (int round = 0; round * period < 1; round++)
    leak_between(run, round * period, round * period + 0.002, size * period);
  simulate_row(run, stack);
}

// The newest are served first, and a few more come than are served.
static void buried_in_a_stack(struct simulation *run, uint32_t stack, double size) {
  leak_between(run, 0, 1, size);
  EACH_SAMPLE(time, 0, 1, 4 * size)
    simulate_block(run, time, time + log_uniform(run, 0.0005, 0.2), 1);
  simulate_row(run, stack);
}

static void key_value_and_node(struct simulation *run, uint32_t stack, double size) {
  static const double shares[] = {0.15, 0.6, 0.25};
  for (size_t part = 0; part < COUNT_OF(shares); part++) {
    leak_between(run, 0.05, 1, size * shares[part]);
    simulate_row(run, simulate_call(run, simulate_call(run, stack, "make_%zu", part), "helper_0"));
  }
}

static void queue_of_a_slower_consumer(struct simulation *run, uint32_t stack, double size) {
  double since = uniform(run, 0, 0.4), speed = uniform(run, 0.3, 0.7);
  EACH_SAMPLE(time, 0, 1, size / (1 - since) / (1 - speed))
    simulate_block(run, time, time < since ? time : since + (time - since) / speed, 1);
  simulate_row(run, stack);
}

static const struct shape bounded[] = {
    SHAPE(two_generations), SHAPE(loaded_in_stages),   SHAPE(swept_cache),
    SHAPE(connections),     SHAPE(occasional_exports), SHAPE(backlog_that_clears),
    SHAPE(interned_words),  SHAPE(per_request),        {NULL, NULL}};

static const struct shape leaks[] = {SHAPE(worse_after_a_change),
                                     SHAPE(among_connections),
                                     SHAPE(past_the_sweep),
                                     SHAPE(between_exports),
                                     SHAPE(at_each_reload),
                                     SHAPE(buried_in_a_stack),
                                     SHAPE(key_value_and_node),
                                     SHAPE(queue_of_a_slower_consumer),
                                     {NULL, NULL}};

static const enum load loads[] = {LOAD_EVEN,    LOAD_IN_WAVES,  LOAD_RISING,
                                  LOAD_FALLING, LOAD_THEN_IDLE, LOAD_AFTER_IDLE};

const struct shape_set server_shapes = {bounded, leaks, loads, COUNT_OF(loads)};
