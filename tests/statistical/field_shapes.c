// A held-out set: how real programs use memory, written without sight of the method.
#include <math.h>

#include "tests/statistical/shapes.h"

static int whole_between(struct simulation *run, int low, int high) {
  return (int)uniform(run, low, high + 1);
}

// Requests in flight, which hold about `held` samples at any time.
static void add_requests(struct simulation *run, double held, double lifetime) {
  EACH_SAMPLE(born, 0, 1, held / lifetime)
    simulate_block(run, born, born + exponential(run, lifetime), 1);
}

// About `amount` samples, allocated between `from` and `to` and freed together.
static void add_batch(struct simulation *run, double from, double to, double died, double amount) {
  EACH_SAMPLE(born, from, to, amount / (to - from))
    simulate_block(run, born, died, 1);
}

// One place in a cache: filled at `born`, and refilled whenever its entry is evicted.
static void add_slot(struct simulation *run, double born, double lifetime) {
  while (born < 1) {
    double died = born + exponential(run, lifetime);
    simulate_block(run, born, died, 1);
    born = died;
  }
}

// Bounded.

// Configuration, schemas and plugins, loaded in a few stages at start-up and kept.
static void tables_loaded_at_startup(struct simulation *run, uint32_t stack, double size) {
  int stages = whole_between(run, 1, 4);
  double ready = log_uniform(run, 0.005, 0.15);
  for (int stage = 0; stage < stages; stage++) {
    double from = uniform(run, 0, 0.8 * ready);
    add_batch(run, from, from + 0.2 * ready, KEPT, size / stages);
  }
  simulate_row(run, stack);
}

// Buffers of requests in flight: most are quick, and a few wait on slow clients.
static void request_buffers(struct simulation *run, uint32_t stack, double size) {
  double quick = log_uniform(run, 0.0002, 0.01), slow = uniform(run, 0.04, 0.1);
  double slow_share = uniform(run, 0.02, 0.15);
  double mean = slow_share * slow + (1 - slow_share) * quick;
  EACH_SAMPLE(born, 0, 1, fmin(size / mean, 35 * size)) {
    bool is_slow = uniform(run, 0, 1) < slow_share;
    simulate_block(run, born, born + exponential(run, is_slow ? slow : quick), 1);
  }
  simulate_row(run, stack);
}

// An LRU cache that fills to its limit; hot entries then stay, and cold ones turn over.
static void lru_cache_with_hot_keys(struct simulation *run, uint32_t stack, double size) {
  double full = log_uniform(run, 0.04, 0.45), hot_share = uniform(run, 0.1, 0.6);
  double lifetime = full * uniform(run, 0.8, 2);
  EACH_SAMPLE(place, 0, 1, size) {
    double born = full * place * (0.5 + 0.5 * place); // misses get rarer as it fills
    bool is_hot = uniform(run, 0, 1) < 2 * hot_share * (1 - place);
    if (is_hot)
      simulate_block(run, born, KEPT, 1);
    else
      add_slot(run, born, lifetime);
  }
  simulate_row(run, stack);
}

// Sessions that expire after a time to live, unless the user logs out; a timer reaps them.
static void sessions_reaped_by_timer(struct simulation *run, uint32_t stack, double size) {
  double ttl = log_uniform(run, 0.05, 0.35), sweep = ttl * uniform(run, 0.05, 0.3);
  double logouts = uniform(run, 0, 0.5);
  double mean = logouts * ttl / 2 + (1 - logouts) * (ttl + sweep / 2);
  EACH_SAMPLE(born, 0, 1, size / mean) {
    bool logs_out = uniform(run, 0, 1) < logouts;
    double died = logs_out ? born + uniform(run, 0, ttl) : ceil((born + ttl) / sweep) * sweep;
    simulate_block(run, born, died, 1);
  }
  simulate_row(run, stack);
}

// A database's memtable: once full it is frozen, written out and freed, while the next fills.
static void memtable_flushed_when_full(struct simulation *run, uint32_t stack, double size) {
  double period = log_uniform(run, 0.04, 0.27), from = uniform(run, 0, 0.03);
  while (from < 1) {
    double to = from + period * uniform(run, 0.9, 1.1);
    add_batch(run, from, to, to + period * uniform(run, 0.03, 0.25), size);
    from = to;
  }
  simulate_row(run, stack);
}

// A pool of connections that grows at each new peak of demand, until it reaches its limit.
static void connection_pool_at_its_limit(struct simulation *run, uint32_t stack, double size) {
  double minimum = uniform(run, 0.15, 0.5), full = uniform(run, 0.1, 0.45);
  int peaks = whole_between(run, 2, 6);
  add_batch(run, 0, 0.01, KEPT, size * minimum);
  for (int peak = 0; peak < peaks; peak++) {
    double from = uniform(run, 0.01, full);
    add_batch(run, from, from + 0.01, KEPT, size * (1 - minimum) / peaks);
  }
  simulate_row(run, stack);
}

// Interned strings or compiled statements from a finite set: new ones soon stop turning up.
static void interned_finite_vocabulary(struct simulation *run, uint32_t stack, double size) {
  double common = log_uniform(run, 0.005, 0.03), rare = uniform(run, 0.04, 0.12);
  double rare_share = uniform(run, 0.1, 0.5);
  EACH_SAMPLE(place, 0, 1, size)
    simulate_block(run, exponential(run, place < rare_share ? rare : common), KEPT, 1);
  simulate_row(run, stack);
}

// A big report or export: its rows pile up, are sent, and are freed.
static void one_off_export(struct simulation *run, uint32_t stack, double size) {
  double building = log_uniform(run, 0.01, 0.2), holding = log_uniform(run, 0.005, 0.1);
  double from = uniform(run, 0.02, 0.95 - building - holding);
  add_batch(run, from, from + building, from + building + holding, size);
  simulate_row(run, stack);
}

// A queue that backs up while its consumer stalls, and is then drained in order.
static void backlog_that_drains(struct simulation *run, uint32_t stack, double size) {
  int stalls = whole_between(run, 1, 3);
  double window = 0.9 / stalls;
  add_requests(run, 0.05 * size, 0.005);
  for (int stall = 0; stall < stalls; stall++) {
    double rise = window * uniform(run, 0.1, 0.4), fall = rise * uniform(run, 0.2, 1.2);
    double from = 0.04 + stall * window + uniform(run, 0, window - rise - fall);
    EACH_SAMPLE(born, from, from + rise + fall, size / rise) {
      double place = (born - from) / (rise + fall);
      simulate_block(run, born, from + rise + place * fall, 1);
    }
  }
  simulate_row(run, stack);
}

// A routing table or search index, rebuilt on a timer; the old one goes once the new is ready.
static void index_rebuilt_and_swapped(struct simulation *run, uint32_t stack, double size) {
  double period = log_uniform(run, 0.06, 0.3), building = period * uniform(run, 0.03, 0.3);
  for (int version = 0; version * period < 1; version++) {
    double from = version * period;
    add_batch(run, from, from + building, from + period + 1.2 * building,
              0.5 * size * uniform(run, 0.95, 1.05));
  }
  simulate_row(run, stack);
}

// A batch job that parses one input file after another, of varied sizes, and frees each.
static void arena_per_input_file(struct simulation *run, uint32_t stack, double size) {
  uint32_t parsing = simulate_call(run, stack, "parse_file");
  double longest = log_uniform(run, 0.03, 0.18), from = 0;
  while (from < 1) {
    double share = log_uniform(run, 0.2, 1), length = longest * share;
    add_batch(run, from, from + length * uniform(run, 0.3, 0.8), from + length, size * share);
    from += length * uniform(run, 1, 1.2);
  }
  simulate_row(run, parsing);
  add_requests(run, 0.03 * size, 0.01);
  simulate_row(run, simulate_call(run, stack, "lib_read_input"));
}

// A desktop program's scrollback or undo history, which drops its oldest entry once it is full.
static void scrollback_with_a_limit(struct simulation *run, uint32_t stack, double size) {
  double from = uniform(run, 0, 0.05), lap = log_uniform(run, 0.05, 0.43);
  EACH_SAMPLE(first, from, from + lap, size / lap) {
    for (int turn = 0; first + turn * lap < 1; turn++)
      simulate_block(run, first + turn * lap, first + (turn + 1) * lap, 1);
  }
  simulate_row(run, stack);
}

// Leaks.

// A small object that every request allocates and nobody frees.
static void forgotten_free_per_request(struct simulation *run, uint32_t stack, double size) {
  add_batch(run, uniform(run, 0, 0.05), 1, KEPT, size);
  simulate_row(run, stack);
}

// Request buffers that are freed, except on an error path which a few requests take.
static void missed_free_on_error_path(struct simulation *run, uint32_t stack, double size) {
  double errors = log_uniform(run, 0.03, 0.3), lifetime = log_uniform(run, 0.001, 0.03);
  EACH_SAMPLE(born, 0, 1, size / errors) {
    bool fails = uniform(run, 0, 1) < errors;
    simulate_block(run, born, fails ? KEPT : born + exponential(run, lifetime), 1);
  }
  simulate_row(run, stack);
}

// Sessions that go on logout, but stay for ever when the client just vanishes.
static void abandoned_sessions(struct simulation *run, uint32_t stack, double size) {
  double lifetime = uniform(run, 0.04, 0.15);
  add_requests(run, size * uniform(run, 0.3, 1.2), lifetime);
  add_batch(run, 0, 1, KEPT, size);
  simulate_row(run, stack);
}

// A memo table with no eviction and an endless tail of keys: it slows, but never stops.
static void memo_table_never_evicted(struct simulation *run, uint32_t stack, double size) {
  double exponent = uniform(run, 0.6, 0.9); // Heaps' law
  EACH_SAMPLE(place, 0, 1, size)
    simulate_block(run, pow(place, 1 / exponent), KEPT, 1);
  simulate_row(run, stack);
}

// Each periodic reload of the configuration builds a new copy and forgets the old one.
static void old_config_kept_on_reload(struct simulation *run, uint32_t stack, double size) {
  double period = log_uniform(run, 0.04, 0.18);
  for (int reload = 0; reload * period < 1; reload++)
    add_batch(run, reload * period, reload * period + 0.003, KEPT, size * period);
  simulate_row(run, stack);
}

// An unbounded queue whose consumer is always slower than its producer.
static void consumer_falls_behind(struct simulation *run, uint32_t stack, double size) {
  double speed = uniform(run, 0.5, 0.93); // the consumer's, as a share of the producer's
  EACH_SAMPLE(born, 0, 1, size / (1 - speed))
    simulate_block(run, born, born / speed, 1);
  simulate_row(run, stack);
}

// A write log that is trimmed until a replica dies, and from then on is kept for it.
static void log_pinned_by_dead_replica(struct simulation *run, uint32_t stack, double size) {
  double death = uniform(run, 0.2, 0.65), trim = log_uniform(run, 0.01, 0.06);
  EACH_SAMPLE(born, 0, 1, size / (1 - death)) {
    double trimmed = ceil(born / trim) * trim;
    simulate_block(run, born, trimmed < death ? trimmed : KEPT, 1);
  }
  simulate_row(run, stack);
}

// An array of history that is only appended to, and is reallocated larger when it is full.
static void history_array_keeps_growing(struct simulation *run, uint32_t stack, double size) {
  double factor = uniform(run, 1.125, 1.5), born = uniform(run, 0.8, 0.98);
  double died = KEPT, capacity = size;
  while (capacity > 0.5) { // from the last array back to the first
    EACH_SAMPLE(place, 0, 1, capacity)
      simulate_block(run, born, died, 1);
    died = born;
    born /= factor;
    capacity /= factor;
  }
  simulate_row(run, stack);
}

// Documents are opened and closed, but listeners never removed keep a part of each alive.
static void listeners_pin_closed_windows(struct simulation *run, uint32_t stack, double size) {
  double pinned = uniform(run, 0.15, 0.6), usual = log_uniform(run, 0.025, 0.1), from = 0;
  while (from < 1) {
    double length = usual * uniform(run, 0.4, 1.6), loaded = from + 0.1 * length;
    double amount = size * usual * uniform(run, 0.5, 1.5);
    add_batch(run, from, loaded, KEPT, amount);
    add_batch(run, from, loaded, from + length * uniform(run, 0.5, 1), amount * (1 / pinned - 1));
    from += length;
  }
  simulate_row(run, stack);
}

// A periodic clean-up that misses some entries each time: a sawtooth on a rising floor.
static void sweep_misses_some_entries(struct simulation *run, uint32_t stack, double size) {
  double period = log_uniform(run, 0.04, 0.2), missed = uniform(run, 0.1, 0.4);
  EACH_SAMPLE(born, 0, 1, size / missed) {
    bool is_missed = uniform(run, 0, 1) < missed;
    simulate_block(run, born, is_missed ? KEPT : ceil(born / period) * period, 1);
  }
  simulate_row(run, stack);
}

// A flaky upstream: in each of its irregular outages, every reconnection leaks a TLS context.
static void reconnect_storms_leak_contexts(struct simulation *run, uint32_t stack, double size) {
  int storms = whole_between(run, 8, 20);
  add_batch(run, 0, 0.01, KEPT, size * uniform(run, 0.05, 0.3)); // the connections in use
  for (int storm = 0; storm < storms; storm++) {
    double from = (storm + uniform(run, 0, 0.8)) / storms;
    add_batch(run, from, from + uniform(run, 0.05, 0.2) / storms, KEPT,
              size / storms * uniform(run, 0.25, 1.75));
  }
  simulate_row(run, simulate_call(run, stack, "lib_new_tls_context"));
}

// Metrics labelled with a request's id: beside the fixed series, new ones are made for ever.
static void metrics_with_unbounded_labels(struct simulation *run, uint32_t stack, double size) {
  int parts = whole_between(run, 3, 6);
  double fixed = size * uniform(run, 0.2, 1.5), warm = log_uniform(run, 0.01, 0.1);
  for (int part = 0; part < parts; part++) {
    double share = 2.0 * (parts - part) / (parts * (parts + 1));
    add_batch(run, 0, warm, KEPT, fixed * share);
    add_batch(run, 0, 1, KEPT, size * share);
    simulate_row(run, simulate_call(run, stack, "new_series_part_%d", part));
  }
}

static const struct shape bounded[] = {
    SHAPE(tables_loaded_at_startup),
    SHAPE(request_buffers),
    SHAPE(lru_cache_with_hot_keys),
    SHAPE(sessions_reaped_by_timer),
    SHAPE(memtable_flushed_when_full),
    SHAPE(connection_pool_at_its_limit),
    SHAPE(interned_finite_vocabulary),
    SHAPE(one_off_export),
    SHAPE(backlog_that_drains),
    SHAPE(index_rebuilt_and_swapped),
    SHAPE(arena_per_input_file),
    SHAPE(scrollback_with_a_limit),
    {NULL, NULL},
};

static const struct shape leaks[] = {
    SHAPE(forgotten_free_per_request),
    SHAPE(missed_free_on_error_path),
    SHAPE(abandoned_sessions),
    SHAPE(memo_table_never_evicted),
    SHAPE(old_config_kept_on_reload),
    SHAPE(consumer_falls_behind),
    SHAPE(log_pinned_by_dead_replica),
    SHAPE(history_array_keeps_growing),
    SHAPE(listeners_pin_closed_windows),
    SHAPE(sweep_misses_some_entries),
    SHAPE(reconnect_storms_leak_contexts),
    SHAPE(metrics_with_unbounded_labels),
    {NULL, NULL},
};

static const enum load loads[] = {LOAD_EVEN,      LOAD_RISING,   LOAD_FALLING,
                                  LOAD_THEN_IDLE, LOAD_IN_WAVES, LOAD_AFTER_IDLE};

const struct shape_set field_shapes = {bounded, leaks, loads, COUNT_OF(loads)};
