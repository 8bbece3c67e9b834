#include "src/symbols/jit/tick_clock.h"

#include "src/base/clock.h"

#define SHORTEST_BASELINE (20 * MILLISECOND)

// The tightest of several tries, since any one may be interrupted.
static struct tick_reading read_both(void) {
  struct tick_reading best = {0};
  uint64_t best_gap = UINT64_MAX;
  for (int i = 0; i < 16; i++) {
    uint64_t before = ticks_now(), time = clock_now(), gap = ticks_now() - before;
    if (gap < best_gap) {
      best_gap = gap;
      best = (struct tick_reading){before + gap / 2, time};
    }
  }
  return best;
}

void tick_clock_update(struct tick_clock *clock) {
  if (clock->first.time == 0) {
    clock->first = clock->previous = clock->last = read_both();
    while (clock_now() - clock->first.time < SHORTEST_BASELINE)
      nanosleep(&(struct timespec){.tv_nsec = SHORTEST_BASELINE}, NULL);
  }
  if (clock_now() >= clock->last.time + SHORTEST_BASELINE) {
    clock->previous = clock->last;
    clock->last = read_both();
  }
}

uint64_t tick_clock_convert(const struct tick_clock *clock, uint64_t ticks) {
  const struct tick_reading *from =
      ticks < clock->previous.ticks ? &clock->first : &clock->previous;
  if (ticks == 0 || clock->last.ticks <= from->ticks)
    return 0;
  double rate = (double)(clock->last.time - from->time) / (double)(clock->last.ticks - from->ticks);
  double elapsed = (double)(int64_t)(ticks - from->ticks) * rate;
  if (elapsed < -(double)from->time || elapsed > (double)(clock->last.time - from->time + SECOND))
    return 0;
  return from->time + (uint64_t)(int64_t)elapsed;
}
