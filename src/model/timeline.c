#include "src/model/timeline.h"

#include <string.h>

#include "src/base/memory.h"

#define SHORTEST_LIFETIME UINT64_C(10000)

// Two ticks merge once they lie more than this many merged ticks in the past.
enum { TICKS_BEFORE_DOUBLING = 8 };

static unsigned bits_in(uint64_t number) {
  return number == 0 ? 0 : 64 - __builtin_clzll(number);
}

static unsigned longest_level(uint64_t duration, unsigned extra_levels) {
  return bits_in(duration / FINEST_TICK / LONGEST_TICKS) + extra_levels;
}

uint64_t longest_tick(uint64_t duration, unsigned extra_levels) {
  return FINEST_TICK << longest_level(duration, extra_levels);
}

uint64_t tick_start(uint64_t time, uint64_t now, unsigned extra_levels) {
  uint64_t then = time / FINEST_TICK, present = max_u64(now / FINEST_TICK, then);
  uint64_t wait = TICKS_BEFORE_DOUBLING >> extra_levels;
  unsigned level = min_u64(longest_level(now, extra_levels), bits_in(present - then));
  while (level > 0 && (present >> level) - (then >> level) <= wait)
    level--;
  return (then >> level << level) * FINEST_TICK;
}

unsigned lifetime_class(uint64_t nanoseconds) {
  unsigned class = 0;
  for (uint64_t limit = SHORTEST_LIFETIME; nanoseconds >= limit; limit *= 10)
    if (++class == LIFETIME_CLASSES - 1)
      break;
  return class;
}

static size_t size_for(size_t cohorts) {
  return sizeof(struct timeline) + cohorts * sizeof(struct cohort);
}

size_t timeline_memory(const struct timeline *timeline) {
  return timeline == NULL ? 0 : size_for(timeline->capacity);
}

struct timeline *timeline_share(struct timeline *timeline) {
  if (timeline != NULL)
    timeline->references++;
  return timeline;
}

void timeline_release(struct timeline *timeline) {
  if (timeline != NULL && --timeline->references == 0)
    free(timeline);
}

// Gives the caller a timeline that nobody shares, with room for exactly `capacity` cohorts.
static struct timeline *resize(struct timeline **slot, uint32_t capacity) {
  struct timeline *old = *slot, *own;
  if (old != NULL && old->references == 1) {
    own = must_resize(old, 1, size_for(capacity));
  } else {
    own = must_alloc(1, size_for(capacity));
    size_t after_references = offsetof(struct timeline, count);
    if (old != NULL)
      memcpy((char *)own + after_references, (char *)old + after_references,
             size_for(old->count) - after_references);
    own->references = 1;
    timeline_release(old);
  }
  own->capacity = capacity;
  return *slot = own;
}

static struct timeline *unshare(struct timeline **slot) {
  if (*slot != NULL && (*slot)->references == 1)
    return *slot;
  return resize(slot, *slot == NULL ? 1 : (*slot)->capacity);
}

static int compare_cohorts(const void *left, const void *right) {
  const struct cohort *a = left, *b = right;
  if (a->died != b->died)
    return a->died < b->died ? -1 : 1;
  return (a->born > b->born) - (a->born < b->born);
}

// Where the cohort is, or belongs.
static size_t position_of(const struct timeline *timeline, const struct cohort *cohort) {
  size_t low = 0, high = timeline->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (compare_cohorts(&timeline->cohorts[middle], cohort) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool is_at(const struct timeline *timeline, size_t position, const struct cohort *cohort) {
  return position < timeline->count && compare_cohorts(&timeline->cohorts[position], cohort) == 0;
}

static struct cohort rounded(const struct timeline *timeline, struct cohort cohort) {
  cohort.born = tick_start(cohort.born, timeline->rounded_at, timeline->extra_levels);
  if (cohort.died != STILL_LIVE)
    cohort.died = tick_start(cohort.died, timeline->rounded_at, timeline->extra_levels);
  return cohort;
}

static void sort_and_merge(struct timeline *timeline) {
  // Rounding seldom changes their order.
  size_t sorted = 1;
  while (sorted < timeline->count &&
         compare_cohorts(&timeline->cohorts[sorted - 1], &timeline->cohorts[sorted]) <= 0)
    sorted++;
  if (sorted < timeline->count)
    qsort(timeline->cohorts, timeline->count, sizeof *timeline->cohorts, compare_cohorts);
  uint32_t kept = 0;
  for (size_t i = 0; i < timeline->count; i++) {
    const struct cohort *cohort = &timeline->cohorts[i];
    if (kept > 0 && is_at(timeline, kept - 1, cohort))
      timeline->cohorts[kept - 1].bytes += cohort->bytes;
    else if (cohort->born < cohort->died && cohort->bytes > 0)
      timeline->cohorts[kept++] = *cohort;
  }
  timeline->count = kept;
}

static void round_again(struct timeline *timeline, uint64_t now) {
  timeline->rounded_at = max_u64(timeline->rounded_at, now);
  for (size_t i = 0; i < timeline->count; i++)
    timeline->cohorts[i] = rounded(timeline, timeline->cohorts[i]);
  sort_and_merge(timeline);
}

void timeline_coarsen(struct timeline **slot, uint64_t now, unsigned extra_levels) {
  if (*slot == NULL)
    return;
  struct timeline *timeline = unshare(slot);
  timeline->extra_levels = max_u64(timeline->extra_levels, extra_levels);
  round_again(timeline, now);
  if (timeline->count < timeline->capacity)
    resize(slot, timeline->count);
}

struct timeline *timeline_of_cohorts(const struct cohort *cohorts, size_t count) {
  struct timeline *timeline = NULL;
  resize(&timeline, count)->count = count;
  for (size_t i = 0; i < count; i++)
    timeline->cohorts[i] = cohorts[i];
  sort_and_merge(timeline);
  return timeline;
}

// Ticks merge only when room runs out, and a third is then left free, so that this stays cheap.
static void make_room(struct timeline **slot, uint64_t now) {
  round_again(*slot, now);
  resize(slot, (*slot)->count + (*slot)->count / 2 + 1);
}

void timeline_add_cohort(struct timeline **slot, struct cohort exact) {
  struct timeline *timeline = unshare(slot);
  struct cohort cohort = rounded(timeline, exact);
  if (cohort.born >= cohort.died)
    return;
  size_t position = position_of(timeline, &cohort), after = timeline->count - position;
  struct cohort *place = &timeline->cohorts[position];
  if (is_at(timeline, position, &cohort)) {
    if ((place->bytes += cohort.bytes) <= 0) {
      memmove(place, place + 1, (after - 1) * sizeof cohort);
      timeline->count--;
    }
  } else if (cohort.bytes > 0 && timeline->count == timeline->capacity) {
    make_room(slot, exact.died == STILL_LIVE ? exact.born : exact.died);
    timeline_add_cohort(slot, exact);
  } else if (cohort.bytes > 0) {
    memmove(place + 1, place, after * sizeof cohort);
    *place = cohort;
    timeline->count++;
  }
}

void timeline_add_lifetime(struct timeline **slot, unsigned class, int64_t bytes) {
  unshare(slot)->lifetimes[class] += bytes;
}

void timeline_add(struct timeline **slot, uint64_t born, int64_t bytes) {
  timeline_add_cohort(slot, (struct cohort){born, STILL_LIVE, bytes});
}

void timeline_remove(struct timeline **slot, uint64_t born, uint64_t died, int64_t bytes) {
  timeline_add_cohort(slot, (struct cohort){born, STILL_LIVE, -bytes});
  timeline_add_cohort(slot, (struct cohort){born, died, bytes});
}

static void remove_by_age(struct timeline **slot, uint64_t died, int64_t bytes, bool oldest_first) {
  while (bytes > 0 && *slot != NULL) {
    size_t oldest = position_of(*slot, &(struct cohort){.died = STILL_LIVE});
    if (oldest == (*slot)->count)
      return;
    struct cohort cohort = (*slot)->cohorts[oldest_first ? oldest : (*slot)->count - 1];
    int64_t part = cohort.bytes < bytes ? cohort.bytes : bytes;
    timeline_remove(slot, cohort.born, died, part);
    bytes -= part;
  }
}

void timeline_remove_oldest(struct timeline **slot, uint64_t died, int64_t bytes) {
  remove_by_age(slot, died, bytes, true);
}

void timeline_remove_youngest(struct timeline **slot, uint64_t died, int64_t bytes) {
  remove_by_age(slot, died, bytes, false);
}

void timeline_restore(struct timeline **slot, uint64_t born, uint64_t now, int64_t bytes) {
  for (uint64_t back = 0; *slot != NULL && back <= min_u64(FINEST_TICK, now); back += FINEST_TICK) {
    struct cohort removed = rounded(*slot, (struct cohort){born, now - back, -bytes});
    if (is_at(*slot, position_of(*slot, &removed), &removed)) {
      timeline_add_cohort(slot, removed);
      break;
    }
  }
  timeline_add(slot, born, bytes);
}

void timeline_merge(struct timeline **into, struct timeline *from) {
  if (*into == NULL || from == NULL) {
    *into = *into != NULL ? *into : timeline_share(from);
    return;
  }
  struct timeline *sum = unshare(into);
  for (size_t i = 0; i < LIFETIME_CLASSES; i++)
    sum->lifetimes[i] += from->lifetimes[i];
  // Thousands of small ones may be folded into one, which must not be sorted again for each.
  if (from->count < sum->count / 4 && from->rounded_at <= sum->rounded_at &&
      from->extra_levels <= sum->extra_levels && sum->rounded_at != 0) {
    COHORT_EACH(cohort, from)
      timeline_add_cohort(into, *cohort);
    return;
  }
  sum = resize(into, sum->count + from->count);
  COHORT_EACH(cohort, from)
    sum->cohorts[sum->count++] = *cohort;
  timeline_coarsen(into, from->rounded_at, from->extra_levels);
}
