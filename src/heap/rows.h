// The rows of one process in the live heap, found by their stack and then their block size.
#ifndef HEAP_ROWS_H
#define HEAP_ROWS_H

#include "include/heapprof_wire.h"
#include "src/heap/peak_counter.h"
#include "src/heap/stacks.h"

struct process;

struct live_row {
  struct row row; // a copy fills in its process, its stack and AT_PEAK
  struct site *site;
  struct live_row *next; // of the same site
  struct amount held;    // LIVE, and the blocks that count in a relative's rows
  struct saved_part live_at_peak, held_at_peak; // of all processes; of its own process
  uint64_t freed_time;                          // when the latest sample to be freed was allocated
  size_t users;                                 // samples or mappings that point to it
};

// A stack, as one thread of one process uses it.
struct site {
  struct heap_call *stack;
  const char *thread;
  struct live_row *rows;
  uint32_t ids;       // how many of the stream's stack ids mean it
  uint16_t new_calls; // that it added to the tree, which count towards its memory
  uint8_t cut, entry;
};

// All zeros is empty.
struct row_set {
  ARRAY(struct site *) sites;
  struct map by_key;
  ARRAY(struct site *) by_id;
  struct interner threads;
  bool has_few_sizes;   // memory is short, so new rows take size classes at once
  uint8_t extra_levels; // of its timelines, for the same reason
  size_t memory;
};

// The site that has the stack, thread, cut and entry of `key`. It retains the stack.
struct site *site_get(struct process *process, const struct site *key);

// The site for rows that have been folded together.
struct site *site_of_other_stacks(struct process *process);

// NULL if the stream has not defined it.
static inline struct site *site_of_id(const struct row_set *set, uint32_t id) {
  return id < set->by_id.count ? set->by_id.items[id] : NULL;
}

void site_set_id(struct process *process, uint32_t id, struct site *site);
void sites_forget_ids(struct process *process);

// The row for blocks of `size`, which is 0 for mixed sizes.
struct live_row *row_get(struct process *process, struct site *site, enum row_kind kind,
                         uint64_t size, bool inherited);

// Each keeps the peak, the total and the process's memory up to date.
void row_change_held(struct process *process, struct live_row *row, struct amount change);
void row_change_live(struct process *process, struct live_row *row, struct amount change);

// Runs a statement that changes the timeline of `live_row`, and counts what that costs.
#define CHANGE_TIMELINE(process, live_row, statement)                                              \
  do {                                                                                             \
    size_t before_ = timeline_memory((live_row)->row.timeline);                                    \
    statement;                                                                                     \
    rows_count_memory(process, timeline_memory((live_row)->row.timeline) - before_);               \
  } while (0)

// `bytes` wraps round to take away.
void rows_count_memory(struct process *process, size_t bytes);

struct amount row_live_at_peak(const struct process *process, const struct live_row *row);
struct amount row_held_at_peak(const struct process *process, const struct live_row *row);

// Adds all of `from` to `into`, and leaves it empty. Its users must then be pointed to `into`.
void row_move(struct process *process, struct live_row *from, struct live_row *into);

// Frees the rows that are empty and unused, and the sites that are left with no row and no id.
void rows_sweep(struct process *process);
void rows_clear(struct process *process);

// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a declarator
#define ROW_EACH(row, site) for (struct live_row *row = (site)->rows; row != NULL; row = row->next)
// NOLINTEND(bugprone-macro-parentheses)

#endif
