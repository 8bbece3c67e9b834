#include "src/model/ended.h"

#include "src/model/merge.h"

// Slack above the limit, so that the recording is not rebuilt for every process that ends.
enum { SPARE_PROCESSES = 512 };

static size_t count_kept(const struct recording *ended) {
  size_t count = 0;
  ARRAY_EACH(process, ended->processes)
    count += process->pid != 0;
  return count;
}

// The index of the oldest process to keep, such that those kept use at most `share` of the memory.
static size_t first_to_keep(const struct recording *ended, double share) {
  size_t *memory = must_alloc(ended->processes.count, sizeof *memory), total = 0;
  ARRAY_EACH(row, ended->rows)
    memory[row->process] += sizeof *row + timeline_memory(row->timeline);
  for (size_t i = 0; i < ended->processes.count; i++)
    total += memory[i] += ended->processes.items[i].readings.count * sizeof(struct rss_reading);
  size_t first = ended->processes.count, kept = 0;
  while (first > 0 && ended->processes.count - first < ENDED_PROCESSES_KEPT &&
         (double)(kept += memory[first - 1]) <= share * (double)total)
    first--;
  free(memory);
  return first;
}

static uint32_t sum_for(struct merge *merge, struct interner *names,
                        const struct recorded_process *process) {
  bool has_name = interner_find(names, process->name) || interner_count(names) <= MOST_SUMMED_NAMES;
  struct recorded_process sum = {.owner = process->owner,
                                 .name = has_name ? intern(names, process->name) : OTHER_NAME,
                                 .ending = {ENDING_UNKNOWN, CODE_UNKNOWN}};
  uint32_t index = merge_process(merge, &sum);
  struct recorded_process *added = &merge->into->processes.items[index];
  added->interval = added->interval > process->interval ? added->interval : process->interval;
  return index;
}

// Keeps the newest gaps, and merges the older ones by reason and owner.
static void keep_gaps(struct recording *into, const struct recording *from) {
  enum { GAPS_KEPT = 1024 };
  size_t first_kept = from->gaps.count - min_u64(from->gaps.count, GAPS_KEPT);
  for (size_t i = 0; i < from->gaps.count; i++) {
    struct gap gap = from->gaps.items[i], *sum = NULL;
    for (size_t j = 0; i < first_kept && sum == NULL && j < into->gaps.count; j++)
      if (into->gaps.items[j].reason == gap.reason && into->gaps.items[j].owner == gap.owner)
        sum = &into->gaps.items[j];
    if (sum == NULL) {
      recording_add_gap(into, &gap);
      continue;
    }
    sum->count = (int64_t)min_u64((uint64_t)sum->count + (uint64_t)gap.count, INT64_MAX);
    sum->name = sum->name == recording_intern(into, gap.name) ? sum->name
                                                              : recording_intern(into, OTHER_NAME);
    sum->pid = 0;
  }
}

static struct recording *sum_up_oldest(const struct recording *ended, size_t first_kept) {
  struct recording *result = recording_new();
  struct merge merge = merge_begin(result, DETAIL_ALL);
  struct transfer transfer = {.from = ended};
  struct interner names = {0};
  uint32_t *indexes = must_alloc(ended->processes.count, sizeof *indexes);
  for (size_t i = 0; i < ended->processes.count; i++) {
    const struct recorded_process *process = &ended->processes.items[i];
    bool stays = i >= first_kept && process->pid != 0;
    indexes[i] = stays ? merge_process(&merge, process) : sum_for(&merge, &names, process);
  }
  ARRAY_EACH(source, ended->rows) {
    struct row row = *source;
    row.process = indexes[row.process];
    row.stack = transfer_stack(&transfer, result, row.stack);
    if (row_process(result, &row)->pid == 0) {
      row.timeline = NULL;
      row.thread = "";
      row.block_size = 0;
      row.amounts[LIVE] = (struct amount){0, 0};
    }
    merge_row(&merge, &row);
  }
  keep_gaps(result, ended);
  result->interval = ended->interval;
  free(indexes);
  interner_clear(&names);
  transfer_end(&transfer);
  merge_end(&merge);
  return result;
}

static struct recording *replace(struct recording *old, struct recording *new) {
  recording_free(old);
  return new;
}

struct recording *ended_keep_within(struct recording *ended, size_t budget) {
  size_t memory = recording_memory(ended), goal = budget / 4 * 3;
  if (memory <= budget && count_kept(ended) <= ENDED_PROCESSES_KEPT + SPARE_PROCESSES)
    return ended;
  double share = memory <= budget ? 1 : (double)goal / (double)memory / 2;
  ended = replace(ended, sum_up_oldest(ended, first_to_keep(ended, share)));
  if (share < 1 && recording_memory(ended) > goal)
    ended = replace(ended, sum_up_oldest(ended, ended->processes.count));
  for (size_t rows = ended->rows.count; share < 1 && rows > 0 && recording_memory(ended) > goal;)
    ended = replace(ended, recording_largest_rows(ended, rows /= 2, SIZE_MAX));
  return ended;
}
