#include "tests/statistical/shapes.h"

// About `size` samples, made at one time and freed at another.
static void hold(struct simulation *run, double born, double died, double size) {
  EACH_SAMPLE(unused, 0, 1, size)
    simulate_block(run, born, died, 1);
}

// Each worker gathers state until it is replaced, and they are replaced in turn.
static void recycled_workers(struct simulation *run, uint32_t stack, double size) {
  int workers = (int)uniform(run, 2, 7);
  double life = uniform(run, 0.08, 0.35);
  for (int worker = 0; worker < workers; worker++) {
    double offset = life * worker / workers;
    EACH_SAMPLE(time, 0, 1, 2 * size / life / (workers + 1))
      simulate_block(run, time, offset + life * (floor((time - offset) / life) + 1), 1);
  }
  simulate_row(run, stack);
}

// A cache fills to a high mark, and then drops entries at random down to a low one.
static void between_watermarks(struct simulation *run, uint32_t stack, double size) {
  double full = uniform(run, 0.08, 0.38), dropped = uniform(run, 0.15, 0.5);
  double period = full * dropped;
  EACH_SAMPLE(time, 0, 1, size / full) {
    double next = time < full ? 0 : floor((time - full) / period) + 1;
    double survived = floor(exponential(run, -1 / log(1 - dropped)));
    simulate_block(run, time, full + period * (next + survived), 1);
  }
  simulate_row(run, stack);
}

// A pool keeps a core, opens more as demand swells, and closes the newest as it ebbs.
static void elastic_pool(struct simulation *run, uint32_t stack, double size) {
  double period = uniform(run, 0.1, 0.4), core = uniform(run, 0.1, 0.5);
  hold(run, 0.005, KEPT, size * core);
  for (int wave = 0; wave * period < 1; wave++) {
    double peak = (wave + 0.5) * period, height = uniform(run, 0.7, 1);
    EACH_SAMPLE(depth, 0, 1, size * (1 - core) * height) {
      double reach = period / 2 * acos(2 * depth - 1) / M_PI;
      if (peak - reach < 1)
        simulate_block(run, peak - reach, peak + reach, 1);
    }
  }
  simulate_row(run, stack);
}

// A buffer doubles until it is at its limit.
static void doubled_to_a_limit(struct simulation *run, uint32_t stack, double size) {
  double born = uniform(run, 0.03, 0.38), died = KEPT;
  for (int step = 0; step < 6; step++) {
    hold(run, born, died, ldexp(size, -step));
    died = born + 0.0005;
    born /= 2;
  }
  simulate_row(run, stack);
}

// Metrics are kept in detail for a short time, and as summaries for longer.
static void rolled_up_metrics(struct simulation *run, uint32_t stack, double size) {
  double retention = uniform(run, 0.15, 0.35);
  for (int tier = 0; tier < 3; tier++) {
    double life = retention / pow(4, tier), bucket = life / 8;
    for (int index = 1; index * bucket < 1; index++)
      hold(run, index * bucket, index * bucket + life, size / 3 / 8);
  }
  simulate_row(run, stack);
}

// A fair sample of all requests so far. Once it is full, entries are replaced ever more rarely.
static void reservoir(struct simulation *run, uint32_t stack, double size) {
  double full = log_uniform(run, 0.01, 0.35);
  EACH_SAMPLE(first, 0, full, size / full)
    for (double born = first; born < 1;) {
      double died = fmax(born, full) / uniform(run, 0.001, 0.999);
      simulate_block(run, born, died < 1 ? died : KEPT, 1);
      born = died;
    }
  simulate_row(run, stack);
}

// Now and then a client stops reading. Its output piles up to a limit, until it is dropped.
static void slow_readers(struct simulation *run, uint32_t stack, double size) {
  double fill = uniform(run, 0.01, 0.06), timeout = fill + uniform(run, 0.02, 0.15);
  for (int client = 0; client < 4; client++)
    for (double start = uniform(run, 0, 0.15); start < 1;) {
      EACH_SAMPLE(time, start, fmin(start + fill, 1), size / 4 / fill)
        simulate_block(run, time, start + timeout, 1);
      start += timeout + exponential(run, timeout / 2);
    }
  simulate_row(run, stack);
}

// Old versions of rows are vacuumed, until a transaction is left open and pins them.
static void pinned_versions(struct simulation *run, uint32_t stack, double size) {
  double opened = uniform(run, 0.15, 0.6), period = uniform(run, 0.02, 0.1);
  EACH_SAMPLE(time, 0, 1, size / (1 - opened)) {
    double vacuum = period * (floor(time / period) + 1);
    simulate_block(run, time, vacuum < opened ? vacuum : KEPT, 1);
  }
  simulate_row(run, stack);
}

// Some who borrow from a pool never give back, and the pool makes up for it a slab at a time.
static void never_given_back(struct simulation *run, uint32_t stack, double size) {
  double gap = uniform(run, 0.03, 0.1);
  double time = uniform(run, 0, gap);
  while (time < 1) {
    hold(run, time, KEPT, size * gap);
    time += gap * uniform(run, 0.5, 1.5);
  }
  elastic_pool(run, stack, size);
}

// An index is built anew from time to time, over records that are never deleted.
static void ever_larger_rebuilds(struct simulation *run, uint32_t stack, double size) {
  double period = uniform(run, 0.03, 0.1), work = period / 8, base = uniform(run, 0.1, 0.5);
  double start = uniform(run, 0, period);
  while (start < 1) {
    EACH_SAMPLE(time, start, fmin(start + work, 1), size * (base + start) / work)
      simulate_block(run, time, start + period + work, 1);
    start += period;
  }
  simulate_row(run, stack);
}

// One time series for each label seen. New labels get rarer, but never run out.
static void endless_labels(struct simulation *run, uint32_t stack, double size) {
  double power = uniform(run, 0.55, 0.85);
  EACH_SAMPLE(share, 0, 1, size)
    simulate_block(run, pow(share, 1 / power), KEPT, 1);
  simulate_row(run, stack);
}

// Each try copies the message, and those that can never be delivered are tried for ever.
static void poison_messages(struct simulation *run, uint32_t stack, double size) {
  double longest = log_uniform(run, 0.03, 0.25);
  EACH_SAMPLE(first, 0, 1, size)
    for (double time = first, wait = 0.004; time < 1; wait = fmin(2 * wait, longest)) {
      double next = time + wait * uniform(run, 0.75, 1.25);
      simulate_block(run, time, next, 1);
      time = next;
    }
  EACH_SAMPLE(time, 0, 1, 5 * size)
    simulate_block(run, time, time + exponential(run, 0.004), 1);
  simulate_row(run, stack);
}

// Clients reconnect in a storm after each outage, and some of the attempts are never cleaned up.
static void reconnect_storms(struct simulation *run, uint32_t stack, double size) {
  int storms = (int)uniform(run, 6, 15);
  double lost = uniform(run, 0.05, 0.3), length = 0.008;
  for (int storm = 0; storm < storms; storm++) {
    double start = (storm + uniform(run, 0.1, 0.85)) / storms;
    double attempts = size / storms / lost * uniform(run, 0.5, 1.5);
    EACH_SAMPLE(time, start, start + length, attempts / length) {
      bool is_lost = uniform(run, 0, 1) < lost;
      simulate_block(run, time, is_lost ? KEPT : time + exponential(run, 0.015), 1);
    }
  }
  simulate_row(run, stack);
}

// A cache evicts as it should, but each entry leaves a tombstone behind.
static void tombstones(struct simulation *run, uint32_t stack, double size) {
  double life = uniform(run, 0.08, 0.3), cache = size * log_uniform(run, 0.5, 3);
  EACH_SAMPLE(time, 0, 1, cache / life)
    simulate_block(run, time, time + life * uniform(run, 0.8, 1.2), 1);
  EACH_SAMPLE(time, life, 1, size / (1 - life))
    simulate_block(run, time, KEPT, 1);
  simulate_row(run, stack);
}

static const struct shape bounded[] = {SHAPE(recycled_workers),  SHAPE(between_watermarks),
                                       SHAPE(elastic_pool),      SHAPE(doubled_to_a_limit),
                                       SHAPE(rolled_up_metrics), SHAPE(reservoir),
                                       SHAPE(slow_readers),      {NULL, NULL}};

static const struct shape leaks[] = {SHAPE(pinned_versions),      SHAPE(never_given_back),
                                     SHAPE(ever_larger_rebuilds), SHAPE(endless_labels),
                                     SHAPE(poison_messages),      SHAPE(reconnect_storms),
                                     SHAPE(tombstones),           {NULL, NULL}};

static const enum load loads[] = {LOAD_EVEN,      LOAD_RISING,   LOAD_FALLING,
                                  LOAD_THEN_IDLE, LOAD_IN_WAVES, LOAD_AFTER_IDLE};

const struct shape_set hard_shapes = {bounded, leaks, loads, COUNT_OF(loads)};
