// Remembers what each part of a total was when the total was highest, in constant time per change:
// a part saves its value just before its first change after each new peak.
#ifndef HEAP_PEAK_COUNTER_H
#define HEAP_PEAK_COUNTER_H

#include "src/model/row.h"

struct peak_counter {
  struct amount now;
  int64_t peak_bytes, most_objects;
  uint64_t peak_time;
  uint64_t peaks;        // how many times a new one was set
  uint64_t paused_until; // the total is too high for a while, and sets none
};

struct saved_part {
  struct amount amount;
  uint64_t peaks; // the counter's, when it was saved
};

static inline struct amount part_at_peak(const struct saved_part *saved, struct amount now,
                                         const struct peak_counter *counter) {
  return saved->peaks == counter->peaks ? saved->amount : now;
}

static inline void part_save(struct saved_part *saved, struct amount now,
                             const struct peak_counter *counter) {
  *saved = (struct saved_part){part_at_peak(saved, now, counter), counter->peaks};
}

// The part has been saved.
static inline void peak_counter_add(struct peak_counter *counter, struct amount change,
                                    uint64_t time) {
  counter->now = amount_plus(counter->now, change);
  if (change.bytes < 0 || time < counter->paused_until)
    return;
  if (counter->now.objects > counter->most_objects)
    counter->most_objects = counter->now.objects;
  if (counter->now.bytes > counter->peak_bytes) {
    counter->peak_bytes = counter->now.bytes;
    counter->peak_time = time;
    counter->peaks++;
  }
}

#endif
