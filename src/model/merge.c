#include "src/model/merge.h"

#include "src/common/hash.h"

struct wanted {
  const struct recording *recording;
  const void *item;
};

static uint64_t process_hash(const struct recorded_process *process) {
  return hash_mix(hash_add(hash_add((uintptr_t)process->name, process->pid), process->start));
}

static bool same_process(const void *number, const void *key) {
  const struct wanted *wanted = key;
  const struct recorded_process *a = &wanted->recording->processes.items[(uintptr_t)number - 1];
  const struct recorded_process *b = wanted->item;
  return a->name == b->name && a->owner == b->owner && a->pid == b->pid && a->start == b->start &&
         (a->pid != 0 || process_is_running(a) == process_is_running(b));
}

uint32_t process_find_or_add(struct recording *into, struct map *known,
                             const struct recorded_process *process) {
  struct recorded_process key = *process;
  key.name = recording_intern(into, key.name);
  uintptr_t number =
      (uintptr_t)map_find(known, process_hash(&key), same_process, &(struct wanted){into, &key});
  if (number == 0) {
    number = recording_add_process(into, &key) + 1;
    map_add(known, process_hash(&key), (void *)number);
  }
  return (uint32_t)number - 1;
}

static uint32_t sum_of_name(struct merge *merge, uint32_t index) {
  while (merge->sums.count <= index)
    ARRAY_ADD(merge->sums, 0);
  if (merge->sums.items[index] == 0) {
    struct recorded_process process = merge->into->processes.items[index];
    // The total is marked as running, or its LIVE would be ignored. Ended processes add no LIVE.
    struct recorded_process sum = {.name = process.name, .interval = process.interval};
    merge->sums.items[index] = merge_process(merge, &sum) + 1;
  }
  return merge->sums.items[index] - 1;
}

static uint64_t row_hash(const struct row *row) {
  uint64_t hash = hash_add((uint64_t)row->process << 32 | row->stack, (uintptr_t)row->thread);
  return hash_mix(hash_add(hash, (uint64_t)row->block_size));
}

static bool same_row(const void *number, const void *key) {
  const struct wanted *wanted = key;
  const struct row *a = &wanted->recording->rows.items[(uintptr_t)number - 1], *b = wanted->item;
  return a->process == b->process && a->stack == b->stack && a->thread == b->thread &&
         a->block_size == b->block_size && a->kind == b->kind && a->cut == b->cut &&
         a->entry == b->entry && a->inherited == b->inherited;
}

// `row` has its thread interned. It may lie beyond the last row, in the same array.
static void add(struct merge *merge, const struct row *row) {
  struct recording *into = merge->into;
  if (row_is_empty(row))
    return;
  uint64_t hash = row_hash(row);
  uintptr_t number = (uintptr_t)map_find(&merge->rows, hash, same_row, &(struct wanted){into, row});
  if (number == 0) {
    timeline_share(row->timeline);
    ARRAY_ADD(into->rows, *row);
    map_add(&merge->rows, hash, (void *)into->rows.count);
    return;
  }
  struct row *sum = &into->rows.items[number - 1];
  for (int measure = 0; measure < MEASURE_COUNT; measure++)
    sum->amounts[measure] = amount_plus(sum->amounts[measure], row->amounts[measure]);
  timeline_merge(&sum->timeline, row->timeline);
}

void merge_row(struct merge *merge, const struct row *row) {
  struct row own = *row;
  if (merge->detail != DETAIL_ALL)
    own.timeline = NULL;
  if (merge->detail == DETAIL_BY_NAME && !row_is_heap(row))
    return;
  if (merge->detail == DETAIL_BY_NAME) {
    own = (struct row){.process = sum_of_name(merge, row->process),
                       .stack = row->stack,
                       .kind = row->kind == ROW_POOL ? ROW_HEAP : row->kind,
                       .cut = row->cut};
    own.amounts[ALLOCATED] = row->amounts[ALLOCATED];
    own.amounts[LIVE] = row_amount(merge->into, row, LIVE);
  }
  if (!row_is_empty(&own)) {
    own.thread = recording_intern(merge->into, own.thread);
    add(merge, &own);
  }
}

struct merge merge_begin(struct recording *into, enum detail detail) {
  struct merge merge = {.into = into, .detail = detail};
  for (size_t i = 0; i < into->processes.count; i++)
    map_add(&merge.processes, process_hash(&into->processes.items[i]), (void *)(i + 1));
  size_t count = into->rows.count;
  into->rows.count = 0;
  for (size_t i = 0; i < count; i++) {
    struct row row = into->rows.items[i];
    add(&merge, &row);
    timeline_release(row.timeline);
  }
  return merge;
}

void merge_end(struct merge *merge) {
  size_t kept = 0;
  ARRAY_EACH(row, merge->into->rows) {
    if (row_is_empty(row))
      timeline_release(row->timeline);
    else
      merge->into->rows.items[kept++] = *row;
  }
  merge->into->rows.count = kept;
  map_clear(&merge->rows);
  map_clear(&merge->processes);
  free(merge->sums.items);
}

static uint32_t transfer_frame(struct transfer *transfer, struct recording *into, uint32_t index) {
  if (transfer->frames[index] == 0) {
    struct frame frame = transfer->from->frames.items[index];
    frame.module = recording_add_module(into, &transfer->from->modules.items[frame.module]);
    transfer->frames[index] = recording_add_frame(into, &frame) + 1;
  }
  return transfer->frames[index] - 1;
}

uint32_t transfer_stack(struct transfer *transfer, struct recording *into, uint32_t stack) {
  const struct recording *from = transfer->from;
  if (transfer->stacks == NULL) {
    transfer->stacks = must_alloc(from->stacks.count, sizeof *transfer->stacks);
    transfer->frames = must_alloc(from->frames.count, sizeof *transfer->frames);
    transfer->stacks[EMPTY_STACK] = EMPTY_STACK + 1;
  }
  // No recursion, as a file's stacks may be of any depth.
  ARRAY(uint32_t) missing = {0};
  for (uint32_t at = stack; transfer->stacks[at] == 0; at = from->stacks.items[at].parent)
    ARRAY_ADD(missing, at);
  while (missing.count > 0) {
    uint32_t at = missing.items[--missing.count];
    uint32_t parent = transfer->stacks[from->stacks.items[at].parent] - 1;
    uint32_t frame = transfer_frame(transfer, into, from->stacks.items[at].frame);
    transfer->stacks[at] = recording_add_stack(into, parent, frame) + 1;
  }
  free(missing.items);
  return transfer->stacks[stack] - 1;
}

void transfer_end(struct transfer *transfer) {
  free(transfer->stacks);
  free(transfer->frames);
}

static bool takes_owner(const struct merge_part *part, uid_t owner) {
  return !part->is_of_one_owner || owner == part->owner;
}

void merge_recording(struct merge *merge, const struct recording *from,
                     const struct merge_part *part) {
  uint32_t *processes = must_alloc(from->processes.count, sizeof *processes);
  for (size_t i = 0; i < from->processes.count; i++)
    if (takes_owner(part, from->processes.items[i].owner))
      processes[i] = merge_process(merge, &from->processes.items[i]);
  struct transfer transfer = {.from = from};
  ARRAY_EACH(source, from->rows) {
    struct row row = *source;
    row.timeline = merge->detail == DETAIL_ALL ? row.timeline : NULL;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
      if (part->left_out >> measure & 1)
        row.amounts[measure] = (struct amount){0, 0};
      else if (part->subtracts)
        row.amounts[measure] = amount_negated(row_amount(from, &row, measure));
    }
    if (!takes_owner(part, row_process(from, &row)->owner) || row_is_empty(&row))
      continue;
    row.process = processes[row.process];
    row.stack = part->stacks != NULL ? part->stacks[row.stack]
                                     : transfer_stack(&transfer, merge->into, row.stack);
    merge_row(merge, &row);
  }
  transfer_end(&transfer);
  free(processes);
  ARRAY_EACH(gap, from->gaps)
    if (!part->subtracts && takes_owner(part, gap->owner))
      recording_add_gap(merge->into, gap);
}

static bool is_among_others(const struct recording *recording, const struct row *row) {
  return strcmp(row_process(recording, row)->name, OTHER_NAME) == 0 ||
         (row->stack != EMPTY_STACK &&
          recording_frame(recording, row->stack)->kind == FRAME_LEFT_OUT);
}

// Subtracts the smaller of the two from both.
static void pay(int64_t *debt, int64_t *from) {
  int64_t part = *debt < *from ? *debt : *from;
  *debt -= part;
  *from -= part;
}

static void take_back_moved(struct recording *difference) {
  struct amount moved = {0, 0};
  ARRAY_EACH(row, difference->rows) {
    struct amount *allocated = &row->amounts[ALLOCATED];
    if (allocated->bytes < 0 || allocated->objects < 0) {
      moved = amount_minus(moved, *allocated);
      *allocated = (struct amount){0, 0};
    }
  }
  ARRAY_EACH(row, difference->rows) {
    if (is_among_others(difference, row)) {
      pay(&moved.objects, &row->amounts[ALLOCATED].objects);
      pay(&moved.bytes, &row->amounts[ALLOCATED].bytes);
    }
  }
}

void recording_subtract(struct recording *later, const struct recording *earlier,
                        enum detail detail, unsigned left_out) {
  // Totals ignore LIVE in ended processes, which would hide the fall when one ends. So zero their
  // LIVE, and mark every process as running.
  ARRAY_EACH(row, later->rows)
    row->amounts[LIVE] = row_amount(later, row, LIVE);
  ARRAY_EACH(process, later->processes)
    if (process->pid != 0)
      process->ending.how = ENDING_NONE;
  struct merge merge = merge_begin(later, detail);
  merge_recording(&merge, earlier, &(struct merge_part){.left_out = left_out, .subtracts = true});
  if (detail == DETAIL_BY_NAME)
    take_back_moved(later);
  merge_end(&merge);
  later->duration -= earlier->duration;
}

struct ranked_row {
  double share;
  const struct row *row;
};

static int largest_first(const void *left, const void *right) {
  const struct ranked_row *a = left, *b = right;
  return a->share != b->share ? (a->share < b->share ? 1 : -1) : (a->row < b->row ? -1 : 1);
}

static struct ranked_row *rank_rows(const struct recording *recording) {
  struct ranked_row *ranks = must_alloc(recording->rows.count, sizeof *ranks);
  for (int measure = 0; measure < MEASURE_COUNT; measure++) {
    double total = (double)recording_total(recording, measure).bytes;
    for (size_t i = 0; i < recording->rows.count; i++) {
      ranks[i].row = &recording->rows.items[i];
      double bytes = (double)row_amount(recording, ranks[i].row, measure).bytes;
      if (total > 0 && bytes / total > ranks[i].share)
        ranks[i].share = bytes / total;
    }
  }
  qsort(ranks, recording->rows.count, sizeof *ranks, largest_first);
  return ranks;
}

struct recording *recording_largest_rows(const struct recording *recording, size_t count,
                                         size_t processes) {
  struct recording *result = recording_new();
  recording_copy_header(result, recording);
  ARRAY_EACH(process, recording->processes)
    recording_add_process(result, process);
  ARRAY_EACH(gap, recording->gaps)
    recording_add_gap(result, gap);
  struct merge merge = merge_begin(result, DETAIL_ALL);
  struct transfer transfer = {.from = recording};
  struct ranked_row *ranks = rank_rows(recording);
  bool *has_sum = must_alloc(recording->processes.count, sizeof *has_sum);
  for (size_t i = 0; i < recording->rows.count; i++) {
    struct row row = *ranks[i].row;
    if (i < count)
      row.stack = transfer_stack(&transfer, result, row.stack);
    else
      row = row_among_others(&row, recording_other_stacks(result));
    if (i >= count && !has_sum[row.process] && processes > 0)
      has_sum[row.process] = processes-- > 0;
    if (i >= count && !has_sum[row.process])
      row.process = merge_process(&merge, &(struct recorded_process){.name = OTHER_NAME});
    merge_row(&merge, &row);
  }
  free(has_sum);
  free(ranks);
  transfer_end(&transfer);
  merge_end(&merge);
  return result;
}
