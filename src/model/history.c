#include "src/model/history.h"

#include <string.h>

#include "src/base/memory.h"

#define SHORTEST_LIFETIME UINT64_C(10000)

uint8_t tick_level(uint64_t duration) {
  uint64_t rounds = duration / FINEST_TICK / HISTORY_TICKS;
  return rounds == 0 ? 0 : 64 - __builtin_clzll(rounds);
}

unsigned lifetime_class(uint64_t nanoseconds) {
  unsigned class = 0;
  for (uint64_t limit = SHORTEST_LIFETIME; nanoseconds >= limit; limit *= 10)
    if (++class == LIFETIME_CLASSES - 1)
      break;
  return class;
}

static size_t size_for(size_t cohorts) {
  return sizeof(struct history) + cohorts * sizeof(struct cohort);
}

struct history *history_new(uint8_t level) {
  struct history *history = must_alloc(1, size_for(1));
  history->capacity = 1;
  history->level = level;
  return history;
}

struct history *history_copy(const struct history *history) {
  if (history == NULL)
    return NULL;
  struct history *copy = must_copy(history, size_for(history->count));
  copy->capacity = copy->count;
  return copy;
}

static int order_of(const struct cohort *cohort) {
  return cohort->died << 8 | cohort->born;
}

static int compare_cohorts(const void *a, const void *b) {
  return order_of(a) - order_of(b);
}

// Where the cohort is, or belongs.
static size_t position_of(const struct history *history, const struct cohort *cohort) {
  size_t low = 0, high = history->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (order_of(&history->cohorts[middle]) < order_of(cohort))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool is_at(const struct history *history, size_t position, const struct cohort *cohort) {
  return position < history->count && order_of(&history->cohorts[position]) == order_of(cohort);
}

void history_add_cohort(struct history **slot, struct cohort cohort) {
  struct history *history = *slot;
  size_t position = position_of(history, &cohort), after = history->count - position;
  if (is_at(history, position, &cohort)) {
    struct cohort *found = &history->cohorts[position];
    if ((found->bytes += cohort.bytes) <= 0) {
      memmove(found, found + 1, (after - 1) * sizeof cohort);
      history->count--;
    }
  } else if (cohort.bytes > 0 && cohort.born < cohort.died) {
    if (history->count == history->capacity) {
      history->capacity += history->capacity / 2 + 1;
      *slot = history = must_resize(history, 1, size_for(history->capacity));
    }
    memmove(&history->cohorts[position + 1], &history->cohorts[position], after * sizeof cohort);
    history->cohorts[position] = cohort;
    history->count++;
  }
}

void history_coarsen(struct history *history, uint8_t level) {
  if (history == NULL || level <= history->level)
    return;
  unsigned shift = min_u64(level - history->level, 8);
  history->level = level;
  for (size_t i = 0; i < history->count; i++) {
    history->cohorts[i].born >>= shift;
    if (history->cohorts[i].died != STILL_LIVE)
      history->cohorts[i].died >>= shift;
  }
  qsort(history->cohorts, history->count, sizeof *history->cohorts, compare_cohorts);
  size_t kept = 0;
  for (size_t i = 0; i < history->count; i++) {
    const struct cohort *cohort = &history->cohorts[i];
    if (kept > 0 && compare_cohorts(&history->cohorts[kept - 1], cohort) == 0)
      history->cohorts[kept - 1].bytes += cohort->bytes;
    else if (cohort->born != cohort->died)
      history->cohorts[kept++] = *cohort;
  }
  history->count = kept;
}

// Makes room for `time`, and returns the level.
static uint8_t reach(struct history **history, uint64_t time) {
  if (*history == NULL)
    *history = history_new(0);
  history_coarsen(*history, tick_level(time));
  return (*history)->level;
}

void history_add(struct history **history, uint64_t born, int64_t bytes) {
  uint8_t level = reach(history, born);
  history_add_cohort(history, (struct cohort){bytes, tick_at(born, level), STILL_LIVE});
}

void history_remove(struct history **history, uint64_t born, uint64_t died, int64_t bytes) {
  uint8_t level = reach(history, max_u64(born, died));
  history_add_cohort(history, (struct cohort){-bytes, tick_at(born, level), STILL_LIVE});
  if (tick_at(born, level) < tick_at(died, level))
    history_add_cohort(history, (struct cohort){bytes, tick_at(born, level), tick_at(died, level)});
}

void history_remove_oldest(struct history **history, uint64_t died, int64_t bytes) {
  uint64_t length = FINEST_TICK << reach(history, died);
  size_t oldest;
  while (bytes > 0 && (oldest = position_of(*history, &(struct cohort){.died = STILL_LIVE})) <
                          (*history)->count) {
    struct cohort cohort = (*history)->cohorts[oldest];
    int64_t part = cohort.bytes < bytes ? cohort.bytes : bytes;
    history_remove(history, cohort.born * length, died, part);
    bytes -= part;
  }
}

void history_restore(struct history **history, uint64_t born, uint64_t now, int64_t bytes) {
  uint8_t level = reach(history, max_u64(born, now));
  uint32_t tick = tick_at(now, level);
  for (uint32_t back = 0; back <= 1 && tick_at(born, level) + back < tick; back++) {
    struct cohort removed = {-bytes, tick_at(born, level), tick - back};
    if (is_at(*history, position_of(*history, &removed), &removed)) {
      history_add_cohort(history, removed);
      break;
    }
  }
  history_add(history, born, bytes);
}
