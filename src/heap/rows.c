#include "src/heap/rows.h"

#include <ctype.h>

#include "src/common/hash.h"
#include "src/heap/heap.h"

// Without a limit, a site that grows a buffer would add rows for as long as it ran.
enum { EXACT_SIZES_PER_SITE = 4 };

// Threads whose names never repeat would add rows without end too.
enum { EXACT_THREAD_NAMES = 128, MOST_THREAD_NAMES = 256 };

// With the allocator's header, and a site's share of the map and the arrays.
enum { ROW_MEMORY = sizeof(struct live_row) + 24, SITE_MEMORY = sizeof(struct site) + 64 };

void rows_count_memory(struct process *process, size_t bytes) {
  process->rows.memory += bytes;
  process->heap->rows_memory += bytes;
}

// Past the first limit, "Thread-4711" becomes "Thread-N".
static const char *thread_label(struct interner *threads, const char *name) {
  const char *label = interner_find(threads, name);
  if (label != NULL || interner_count(threads) <= EXACT_THREAD_NAMES)
    return intern(threads, name);
  char general[WIRE_NAME_SIZE + 1] = "", *end = general;
  for (size_t i = 0; i < WIRE_NAME_SIZE && name[i] != '\0'; i++)
    if (!isdigit((unsigned char)name[i]))
      *end++ = name[i];
    else if (!isdigit((unsigned char)name[i + 1]))
      *end++ = 'N';
  bool has_room = interner_count(threads) < MOST_THREAD_NAMES;
  return intern(threads, has_room || interner_find(threads, general) ? general : OTHER_NAME);
}

static uint64_t site_hash(const struct site *site) {
  return hash_mix(hash_add((uintptr_t)site->stack, (uintptr_t)site->thread));
}

static bool same_site(const void *item, const void *key) {
  const struct site *a = item, *b = key;
  return a->stack == b->stack && a->thread == b->thread && a->cut == b->cut && a->entry == b->entry;
}

static size_t site_memory(const struct site *site) {
  return SITE_MEMORY + (size_t)site->new_calls * CALL_MEMORY;
}

struct site *site_get(struct process *process, const struct site *key) {
  struct row_set *set = &process->rows;
  struct site wanted = *key;
  wanted.thread = thread_label(&set->threads, key->thread);
  struct site *site = map_find(&set->by_key, site_hash(&wanted), same_site, &wanted);
  if (site != NULL)
    return site;
  for (struct heap_call *call = key->stack;
       call != NULL && call->references == (call != key->stack); call = call->caller)
    wanted.new_calls++;
  call_retain(wanted.stack);
  site = must_copy(&wanted, sizeof wanted);
  map_add(&set->by_key, site_hash(site), site);
  ARRAY_ADD(set->sites, site);
  rows_count_memory(process, site_memory(site));
  return site;
}

struct site *site_of_other_stacks(struct process *process) {
  struct heap_call *stack = call_get(&process->heap->tree, NULL, NULL, CALL_OTHER_STACKS);
  return site_get(process, &(struct site){.stack = stack, .thread = ""});
}

void site_set_id(struct process *process, uint32_t id, struct site *site) {
  while (process->rows.by_id.count <= id)
    ARRAY_ADD(process->rows.by_id, NULL);
  struct site **slot = &process->rows.by_id.items[id];
  if (*slot != NULL)
    (*slot)->ids--;
  if ((*slot = site) != NULL)
    site->ids++;
}

void sites_forget_ids(struct process *process) {
  ARRAY_EACH(site, process->rows.by_id)
    if (*site != NULL)
      (*site)->ids--;
  free(process->rows.by_id.items);
  memset(&process->rows.by_id, 0, sizeof process->rows.by_id);
}

// Sampling errors are worked out from the class. They depend much on size only near the interval,
// so only there are classes narrow; and rounding down can only overstate them.
static uint64_t size_class(uint64_t size, uint64_t interval) {
  if (size < 4)
    return size;
  int top_bit = 63 - __builtin_clzll(size);
  if (size >= interval / 4 && size / 16 < interval)
    return size >> (top_bit - 2) << (top_bit - 2);
  return UINT64_C(1) << (top_bit & ~1);
}

struct live_row *row_get(struct process *process, struct site *site, enum row_kind kind,
                         uint64_t size, bool inherited) {
  struct live_row *of_class = NULL;
  uint64_t class = size_class(size, process->interval);
  size_t count = 0;
  ROW_EACH(row, site) {
    if (row->row.kind != kind || row->row.inherited != inherited)
      continue;
    if ((uint64_t)row->row.block_size == size)
      return row;
    of_class = (uint64_t)row->row.block_size == class ? row : of_class;
    count++;
  }
  if (count >= (process->rows.has_few_sizes ? 1 : EXACT_SIZES_PER_SITE)) {
    if (of_class != NULL)
      return of_class;
    size = class;
  }
  struct live_row row = {.row = {.thread = site->thread,
                                 .block_size = (int64_t)size,
                                 .kind = kind,
                                 .cut = site->cut,
                                 .entry = site->entry,
                                 .inherited = inherited},
                         .site = site,
                         .next = site->rows};
  rows_count_memory(process, ROW_MEMORY);
  return site->rows = must_copy(&row, sizeof row);
}

// The part of the row in the total of all running processes.
static struct amount running_part(const struct process *process, const struct live_row *row) {
  return process->state == PROCESS_RUNNING ? row->row.amounts[LIVE] : (struct amount){0, 0};
}

struct amount row_live_at_peak(const struct process *process, const struct live_row *row) {
  return part_at_peak(&row->live_at_peak, running_part(process, row), &process->heap->live);
}

struct amount row_held_at_peak(const struct process *process, const struct live_row *row) {
  return part_at_peak(&row->held_at_peak, row->held, &process->held);
}

void row_change_held(struct process *process, struct live_row *row, struct amount change) {
  part_save(&row->held_at_peak, row->held, &process->held);
  row->held = amount_plus(row->held, change);
  if (row_is_heap(&row->row))
    peak_counter_add(&process->held, change, process->clock);
}

void row_change_live(struct process *process, struct live_row *row, struct amount change) {
  part_save(&row->live_at_peak, running_part(process, row), &process->heap->live);
  row->row.amounts[LIVE] = amount_plus(row->row.amounts[LIVE], change);
  if (row_is_heap(&row->row) && process->state == PROCESS_RUNNING) {
    process->live = amount_plus(process->live, change);
    peak_counter_add(&process->heap->live, change, process->clock);
  }
}

void row_move(struct process *process, struct live_row *from, struct live_row *into) {
  struct amount live =
      amount_plus(row_live_at_peak(process, from), row_live_at_peak(process, into));
  struct amount held =
      amount_plus(row_held_at_peak(process, from), row_held_at_peak(process, into));
  into->live_at_peak = (struct saved_part){live, process->heap->live.peaks};
  into->held_at_peak = (struct saved_part){held, process->held.peaks};
  for (int measure = 0; measure < MEASURE_COUNT; measure++)
    into->row.amounts[measure] =
        amount_plus(into->row.amounts[measure], from->row.amounts[measure]);
  into->held = amount_plus(into->held, from->held);
  into->users += from->users;
  into->freed_time = max_u64(into->freed_time, from->freed_time);
  CHANGE_TIMELINE(process, into, timeline_merge(&into->row.timeline, from->row.timeline));

  rows_count_memory(process, -timeline_memory(from->row.timeline));
  timeline_release(from->row.timeline);
  memset(from->row.amounts, 0, sizeof from->row.amounts);
  from->row.timeline = NULL;
  *from = (struct live_row){.row = from->row, .site = from->site, .next = from->next};
}

static bool is_in_use(const struct process *process, const struct live_row *row) {
  return row->users > 0 || !row_is_empty(&row->row) || !amount_is_zero(row->held) ||
         !amount_is_zero(row_live_at_peak(process, row)) ||
         !amount_is_zero(row_held_at_peak(process, row));
}

static void sweep(struct process *process, bool everything) {
  struct row_set *set = &process->rows;
  size_t kept = 0;
  ARRAY_EACH(item, set->sites) {
    struct site *site = *item;
    for (struct live_row **link = &site->rows, *row; (row = *link) != NULL;) {
      if (!everything && is_in_use(process, row)) {
        link = &row->next;
        continue;
      }
      *link = row->next;
      rows_count_memory(process, -(ROW_MEMORY + timeline_memory(row->row.timeline)));
      timeline_release(row->row.timeline);
      free(row);
    }
    if (site->rows != NULL || site->ids > 0) {
      set->sites.items[kept++] = site;
      continue;
    }
    map_remove(&set->by_key, site_hash(site), site);
    rows_count_memory(process, -site_memory(site));
    call_release(&process->heap->tree, site->stack);
    free(site);
  }
  set->sites.count = kept;
}

void rows_sweep(struct process *process) {
  sweep(process, false);
}

void rows_clear(struct process *process) {
  sites_forget_ids(process);
  sweep(process, true);
  free(process->rows.sites.items);
  map_clear(&process->rows.by_key);
  interner_clear(&process->rows.threads);
  process->rows = (struct row_set){0};
}
