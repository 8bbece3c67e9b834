#include "src/outputs/regroup.h"

#include "src/common/hash.h"

struct work {
  enum row_detail detail;
  struct snapshot result;
  struct map processes, rows; // to indexes plus one
};

struct lookup {
  const struct snapshot *result;
  const void *wanted;
};

static bool same_process(const void *item, const void *key) {
  const struct lookup *lookup = key;
  const struct snapshot_process *a = &lookup->result->processes.items[(uintptr_t)item - 1];
  const struct snapshot_process *b = lookup->wanted;
  return a->pid == b->pid && strcmp(a->name, b->name) == 0;
}

static uint32_t process_index(struct work *work, struct snapshot_process process, bool by_name) {
  process.pid = by_name ? 0 : process.pid;
  uint64_t hash = hash_bytes(process.name, strlen(process.name)) ^ hash_mix((uint32_t)process.pid);
  uintptr_t number = (uintptr_t)map_find(&work->processes, hash, same_process,
                                         &(struct lookup){&work->result, &process});
  if (number == 0) {
    ARRAY_ADD(work->result.processes, process);
    number = work->result.processes.count;
    map_add(&work->processes, hash, (void *)number);
  }
  return (uint32_t)number - 1;
}

static bool same_row(const void *item, const void *key) {
  const struct lookup *lookup = key;
  const struct snapshot_row *a = &lookup->result->rows.items[(uintptr_t)item - 1];
  const struct snapshot_row *b = lookup->wanted;
  return a->stack == b->stack && a->process == b->process && a->inherited == b->inherited &&
         a->block_size == b->block_size;
}

// Live blocks in generated code are named by their own times, so each time gets a row. Allocation
// totals have no such time, and share one.
static struct snapshot_row *row_for(struct work *work, const struct snapshot_row *row,
                                    const struct snapshot_process *process, bool is_live) {
  bool by_name = work->detail >= (is_live ? DETAIL_ALL_BY_NAME : DETAIL_ALLOCATED_BY_NAME);
  struct snapshot_row key = {.stack = row->stack,
                             .process = process_index(work, *process, by_name),
                             .inherited = !by_name && row->inherited,
                             .block_size = by_name ? 0 : row->block_size,
                             .time = row->time};
  uint64_t hash = hash_add(hash_add((uintptr_t)key.stack, key.process), key.block_size);
  hash = hash_mix(hash_add(hash, is_live && key.stack->has_generated_code ? key.time : 0));
  uintptr_t number =
      (uintptr_t)map_find(&work->rows, hash, same_row, &(struct lookup){&work->result, &key});
  if (number == 0) {
    ARRAY_ADD(work->result.rows, key);
    number = work->result.rows.count;
    map_add(&work->rows, hash, (void *)number);
  }
  return &work->result.rows.items[number - 1];
}

static void fold_in(struct work *work, const struct snapshot *snapshot, bool with_live,
                    struct amount (*combine)(struct amount, struct amount)) {
  ARRAY_EACH(row, snapshot->rows) {
    const struct snapshot_process *process = &snapshot->processes.items[row->process];
    if (row->allocated.objects != 0) {
      struct snapshot_row *sum = row_for(work, row, process, false);
      sum->allocated = combine(sum->allocated, row->allocated);
    }
    if (with_live && row->live.objects != 0) {
      struct snapshot_row *sum = row_for(work, row, process, true);
      sum->live = combine(sum->live, row->live);
    }
  }
}

static bool has_fallen(struct amount amount) {
  return (int64_t)amount.objects < 0 || (int64_t)amount.bytes < 0;
}

// A total by name falls only when the heap has run out of names for ended processes, and has moved
// it to the shared one. Taking it back from there keeps it from counting twice.
static void undo_renaming(struct work *work) {
  static const struct snapshot_process shared = {.name = SHARED_SUM_NAME};
  for (size_t i = 0; i < work->result.rows.count; i++) {
    struct snapshot_row row = work->result.rows.items[i];
    if (!has_fallen(row.allocated))
      continue;
    work->result.rows.items[i].allocated = (struct amount){0, 0};
    struct snapshot_row *sum = row_for(work, &row, &shared, false);
    struct amount rest = amount_plus(sum->allocated, row.allocated);
    sum->allocated = has_fallen(rest) ? (struct amount){0, 0} : rest;
  }
}

struct snapshot regroup(const struct snapshot *snapshot, const struct regrouping *how) {
  struct work work = {.detail = how->detail, .result = *snapshot};
  memset(&work.result.processes, 0, sizeof work.result.processes);
  memset(&work.result.rows, 0, sizeof work.result.rows);
  fold_in(&work, snapshot, true, amount_plus);
  if (how->earlier != NULL) {
    fold_in(&work, how->earlier, how->subtraction == SUBTRACT_ALL, amount_minus);
    work.result.duration -= how->earlier->duration;
    if (how->detail != DETAIL_FULL)
      undo_renaming(&work);
  }
  size_t kept = 0;
  ARRAY_EACH(row, work.result.rows)
    if ((row->allocated.objects | row->allocated.bytes | row->live.objects | row->live.bytes) != 0)
      work.result.rows.items[kept++] = *row;
  work.result.rows.count = kept;
  map_clear(&work.processes);
  map_clear(&work.rows);
  return work.result;
}

void regroup_free(struct snapshot *regrouped) {
  free(regrouped->processes.items);
  free(regrouped->rows.items);
}
