// Remembers what each part of a total was when the total was highest, in constant time per change:
// a part saves its value just before its first change after each new peak.
#ifndef HEAP_GAUGE_H
#define HEAP_GAUGE_H

#include "src/heap/weight.h"

struct total {
  uint64_t bytes, peak_bytes, peak_time;
  uint64_t objects, most_objects;
  uint64_t peaks; // how many times a new one was set
};

struct gauge {
  struct amount now, saved;
  uint64_t saved_at; // the total's `peaks` then
};

static inline struct amount gauge_at_peak(const struct gauge *gauge, const struct total *total) {
  return gauge->saved_at == total->peaks ? gauge->saved : gauge->now;
}

static inline void gauge_save(struct gauge *gauge, const struct total *total) {
  gauge->saved = gauge_at_peak(gauge, total);
  gauge->saved_at = total->peaks;
}

static inline void gauge_add(struct gauge *gauge, struct total *total, struct amount amount,
                             uint64_t time) {
  gauge_save(gauge, total);
  gauge->now = amount_plus(gauge->now, amount);
  total->bytes += amount.bytes;
  total->objects += amount.objects;
  total->most_objects = max_u64(total->most_objects, total->objects);
  if (total->bytes > total->peak_bytes) {
    total->peak_bytes = total->bytes;
    total->peak_time = time;
    total->peaks++;
  }
}

static inline void gauge_subtract(struct gauge *gauge, struct total *total, struct amount amount) {
  gauge_save(gauge, total);
  gauge->now = amount_minus(gauge->now, amount);
  total->bytes -= amount.bytes;
  total->objects -= amount.objects;
}

#endif
