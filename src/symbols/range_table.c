#include "src/symbols/range_table.h"

#include <string.h>

void range_table_add(range_table *table, uint64_t start, uint64_t end, uint64_t value) {
  if (start < end)
    ARRAY_ADD(*table, (struct range){.start = start, .end = end, .value = value});
}

// Makes the sorted array an interval tree, whose nodes are the midpoints of a binary search.
static uint64_t link_tree(struct range *ranges, size_t count) {
  if (count == 0)
    return 0;
  struct range *middle = ranges + count / 2;
  middle->left_end = link_tree(ranges, count / 2);
  return max_u64(max_u64(middle->left_end, middle->end), link_tree(middle + 1, (count - 1) / 2));
}

// `low` has room for `high` after it. Works from the top down, and is stable.
static void merge(struct range *low, size_t low_count, const struct range *high,
                  size_t high_count) {
  while (high_count > 0) {
    struct range *last = &low[low_count + high_count - 1];
    bool take_low = low_count > 0 && low[low_count - 1].start > high[high_count - 1].start;
    *last = take_low ? low[--low_count] : high[--high_count];
  }
}

// Unlike qsort this is stable, and it is quick on what linkers and JITs emit: nearly sorted runs.
static void sort(struct range *ranges, size_t count, struct range *scratch) {
  if (count < 2)
    return;
  size_t high = count / 2, low = count - high;
  sort(ranges, low, scratch);
  sort(ranges + low, high, scratch);
  if (ranges[low - 1].start > ranges[low].start)
    merge(ranges, low, memcpy(scratch, ranges + low, high * sizeof *ranges), high);
}

void range_table_sort(range_table *table) {
  struct range *scratch = must_resize(NULL, table->count / 2, sizeof *scratch);
  sort(table->items, table->count, scratch);
  free(scratch);
  link_tree(table->items, table->count);
}

void range_table_merge(range_table *into, range_table *from) {
  ARRAY_RESERVE(*into, into->count + from->count);
  merge(into->items, into->count, from->items, from->count);
  into->count += from->count;
  from->count = 0;
  link_tree(into->items, into->count);
}

static void search(const struct range *ranges, size_t count, uint64_t address, range_visitor *visit,
                   void *context) {
  while (count > 0) {
    const struct range *middle = ranges + count / 2;
    // In a large table each step misses the cache, so ask early for either next one.
    __builtin_prefetch(ranges + count / 4);
    __builtin_prefetch(middle + 1 + (count - 1) / 4);
    if (address < middle->start) {
      count /= 2;
      continue;
    }
    if (address < middle->left_end)
      search(ranges, count / 2, address, visit, context);
    if (address < middle->end)
      visit(middle, context);
    ranges = middle + 1;
    count = (count - 1) / 2;
  }
}

void range_table_visit(const range_table *table, uint64_t address, range_visitor *visit,
                       void *context) {
  search(table->items, table->count, address, visit, context);
}

struct exploration {
  uint64_t address;
  range_guide *guide;
  range_visitor *visit;
  void *context;
};

static void explore(const struct range *ranges, size_t count, const struct exploration *how) {
  while (count > 0 && how->address < ranges[count / 2].start)
    count /= 2;
  if (count == 0)
    return;
  const struct range *middle = ranges + count / 2, *last = ranges + count - 1;
  enum range_choice choice =
      ranges->start == last->start ? how->guide(ranges, last, how->context) : RANGES_LAST_BACKWARDS;
  if (choice == RANGES_SKIP)
    return;
  if (choice == RANGES_LAST_BACKWARDS)
    explore(middle + 1, (count - 1) / 2, how);
  if (how->address < middle->end)
    how->visit(middle, how->context);
  if (how->address < middle->left_end)
    explore(ranges, count / 2, how);
  if (choice == RANGES_FIRST_ONWARDS)
    explore(middle + 1, (count - 1) / 2, how);
}

void range_table_explore(const range_table *table, uint64_t address, range_guide *guide,
                         range_visitor *visit, void *context) {
  explore(table->items, table->count, &(struct exploration){address, guide, visit, context});
}

static void keep_innermost(const struct range *range, void *context) {
  const struct range **best = context;
  if (*best == NULL || range->start > (*best)->start)
    *best = range;
}

const struct range *range_table_find(const range_table *table, uint64_t address) {
  const struct range *best = NULL;
  range_table_visit(table, address, keep_innermost, &best);
  return best;
}
