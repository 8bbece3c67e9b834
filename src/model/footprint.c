#include "src/model/footprint.h"

#include "src/model/history.h"

static void halve(struct footprint *footprint) {
  size_t count = footprint->rss.count;
  footprint->rss.count = (count + 1) / 2;
  for (size_t i = 0; i < footprint->rss.count; i++)
    footprint->rss.items[i] = footprint->rss.items[min_u64(2 * i + 1, count - 1)];
  footprint->level++;
}

void footprint_note(struct footprint *footprint, uint64_t time, int64_t live) {
  while (footprint->level < tick_level(time))
    halve(footprint);
  size_t tick = tick_at(time, footprint->level), known = footprint->rss.count;
  while (footprint->rss.count <= tick)
    ARRAY_ADD(footprint->rss, known == 0 ? 0 : footprint->rss.items[known - 1]);
  footprint->rss.items[tick] = rss_total(&footprint->last);
  footprint->time = time;
  footprint->live = live;
}

struct footprint footprint_copy(const struct footprint *footprint) {
  struct footprint copy = *footprint;
  copy.rss.items = must_copy(copy.rss.items, copy.rss.count * sizeof *copy.rss.items);
  copy.rss.capacity = copy.rss.count;
  return copy;
}
