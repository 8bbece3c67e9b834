#include "src/heap/budget.h"

#include "src/common/hash.h"

// Rows exist in the heap, in a copy, and with their names or encoded.
enum { ROW_COPIES = 3, MOST_EXTRA_LEVELS = 3 };

// Each step aims this far below the limit, so that the next is not due at once.
static size_t comfortable(size_t limit) {
  return limit / 4 * 3;
}

static size_t samples_memory(const struct process *process) {
  return process->samples.memory + mapping_set_memory(&process->mappings) +
         block_pages_memory(&process->blocks) + process->functions_memory +
         (process->rows.by_id.capacity + process->functions.capacity) * sizeof(void *);
}

size_t process_memory(const struct process *process) {
  return samples_memory(process) + ROW_COPIES * process->rows.memory;
}

bool process_is_over_limit(const struct process *process) {
  return samples_memory(process) > process->heap->process_memory_limit;
}

static bool is_idle(const struct live_row *row) {
  return row->users == 0 && amount_is_zero(row->held) && amount_is_zero(row->row.amounts[LIVE]);
}

static void coarsen_timelines(struct process *process) {
  uint64_t now = process_elapsed(process, process->clock);
  ARRAY_EACH(site, process->rows.sites)
    ROW_EACH(row, *site)
      CHANGE_TIMELINE(process, row,
                      timeline_coarsen(&row->row.timeline, now, process->rows.extra_levels));
}

static void merge_idle_sizes(struct process *process) {
  ARRAY_EACH(site, process->rows.sites) {
    struct live_row *first[ROW_KIND_COUNT][2] = {0};
    ROW_EACH(row, *site) {
      struct live_row **sum = &first[row->row.kind][row->row.inherited];
      __builtin_prefetch(row->row.timeline); // for coarsen_timelines
      if (!is_idle(row))
        continue;
      if (*sum == NULL) {
        *sum = row;
        continue;
      }
      row_move(process, row, *sum);
      (*sum)->row.block_size = 0;
      process->rows.has_few_sizes = true;
    }
  }
  coarsen_timelines(process);
  rows_sweep(process);
}

struct ranked_site {
  struct site *site;
  int64_t live, at_peak, allocated;
};

static int compare(int64_t a, int64_t b) {
  return (a > b) - (a < b);
}

static int smallest_first(const void *left, const void *right) {
  const struct ranked_site *a = left, *b = right;
  return compare(a->live, b->live) * 4 + compare(a->at_peak, b->at_peak) * 2 +
         compare(a->allocated, b->allocated);
}

static struct ranked_site *rank_sites(const struct process *process) {
  struct ranked_site *ranks = must_alloc(process->rows.sites.count, sizeof *ranks), *rank = ranks;
  ARRAY_EACH(site, process->rows.sites) {
    ROW_EACH(row, *site) {
      rank->live += row->held.bytes + !is_idle(row);
      rank->at_peak += row_live_at_peak(process, row).bytes + row_held_at_peak(process, row).bytes;
      rank->allocated += row->row.amounts[ALLOCATED].bytes;
    }
    rank++->site = *site;
  }
  qsort(ranks, process->rows.sites.count, sizeof *ranks, smallest_first);
  return ranks;
}

// Samples, and the stream's ids, follow the rows that have moved. An id of an idle site stays, so
// that a later block has its stack again.
static void redirect(struct process *process, struct site *other, const struct map *live_sites) {
  struct sample *sample;
  SAMPLE_EACH(sample, &process->samples)
    if (sample->row->users == 0)
      sample->row = row_get(process, other, sample->row->row.kind, 0, sample->row->row.inherited);
  for (uint32_t id = 0; id < process->rows.by_id.count; id++)
    if (map_find(live_sites, hash_mix((uintptr_t)process->rows.by_id.items[id]), NULL, NULL))
      site_set_id(process, id, other);
}

// Folds enough of the smallest sites that about `target` is left, assuming that all cost the same.
static void fold_sites(struct process *process, size_t target, bool live_ones_too) {
  if (process->rows.memory <= target)
    return;
  struct site *other = site_of_other_stacks(process);
  struct ranked_site *ranks = rank_sites(process);
  struct map live_sites = {0};
  size_t with_rows = 0;
  ARRAY_EACH(site, process->rows.sites)
    with_rows += live_ones_too || (*site)->rows != NULL;
  double excess = (double)with_rows * (1 - (double)target / (double)process->rows.memory);
  for (size_t i = 0, folded = 0; i < process->rows.sites.count && (double)folded < excess; i++) {
    struct site *site = ranks[i].site;
    if (site == other || (!live_ones_too && (ranks[i].live > 0 || site->rows == NULL)))
      continue;
    folded++;
    ROW_EACH(row, site)
      if (is_idle(row) || row_is_heap(&row->row))
        row_move(process, row, row_get(process, other, row->row.kind, 0, row->row.inherited));
    if (live_ones_too)
      map_add(&live_sites, hash_mix((uintptr_t)site), site);
  }
  if (live_ones_too)
    redirect(process, other, &live_sites);
  map_clear(&live_sites);
  free(ranks);
  rows_sweep(process);
}

// Steps 2 and 3 of the list in budget.h.
static void fold_history(struct process *process, size_t target) {
  fold_sites(process, target, false);
  if (process->rows.memory > target + target / 16 &&
      process->rows.extra_levels < MOST_EXTRA_LEVELS) {
    size_t cohorts = 0;
    ARRAY_EACH(site, process->rows.sites)
      ROW_EACH(row, *site)
        cohorts += row->row.timeline == NULL ? 0 : row->row.timeline->count;
    // Longer ticks make findings less exact, so use them only where they save much.
    process->rows.extra_levels += cohorts * sizeof(struct cohort) > process->rows.memory / 2;
    coarsen_timelines(process);
  }
}

void budget_check_heap(struct heap *heap) {
  size_t last = heap->memory_after_folding = min_u64(heap->memory_after_folding, heap->rows_memory);
  if (heap->rows_memory <= max_u64(heap->history_budget, last + last / 4))
    return;
  ARRAY_EACH(process, heap->processes)
    merge_idle_sizes(*process);
  double share = (double)comfortable(heap->history_budget) / (double)heap->rows_memory;
  // A small process keeps its detail beside a large one.
  size_t fair = comfortable(heap->history_budget) / heap->processes.count;
  ARRAY_EACH(process, heap->processes)
    if (share < 1 && (*process)->rows.memory > fair / 2)
      fold_history(*process, (size_t)(share * (double)(*process)->rows.memory));
  bool fits = heap->rows_memory <= heap->history_budget;
  heap->memory_after_folding = fits ? 0 : heap->rows_memory;
}

void budget_check_process(struct process *process) {
  size_t limit = process->heap->process_memory_limit, last = process->memory_after_folding;
  if (process_is_over_limit(process) ||
      process_memory(process) <= max_u64(limit, last + limit / 16))
    return;
  size_t target = comfortable(limit - samples_memory(process)) / ROW_COPIES;
  merge_idle_sizes(process);
  fold_history(process, target);
  if (process_memory(process) > comfortable(limit) + limit / 16)
    fold_sites(process, target, true);
  process->memory_after_folding = process_memory(process);
}

void budget_trim_ended(struct process *process) {
  ARRAY_EACH(site, process->rows.sites) {
    ROW_EACH(row, *site) {
      if (row->row.inherited && row->users == 0)
        row->held = row->held_at_peak.amount = (struct amount){0, 0};
    }
  }
  rows_sweep(process);
}
