#include "src/heap/survey.h"

#include <math.h>

#include "src/common/hash.h"
#include "src/heap/heap.h"

enum {
  // The library's table of samples, which is between 30% and 60% full.
  LEDGER_BYTES_PER_SAMPLE = 72,
  MOST_RETRIES = 4,
  LEAST_WORTH_A_RETRY = 1 << 20,
};

// Most children of fork soon end or exec, and their pages are their parent's.
#define CHILDHOOD (250 * MILLISECOND)

static void add_range(struct survey *survey, uint64_t start, bool is_shared,
                      struct surveyed_item item) {
  ARRAY_ADD(survey->ranges, (struct page_range){start, start + item.size, is_shared,
                                                .tag = (uint32_t)survey->items.count});
  ARRAY_ADD(survey->items, item);
  survey->ranges_hash += hash_mix(hash_add(hash_add(start, item.size), item.time));
}

static void add_mapping(struct live_mapping *mapping, void *context) {
  struct survey *survey = context;
  bool is_stack = mapping->row->row.kind == ROW_THREAD_STACK;
  add_range(survey, mapping->start, mapping->is_shared,
            (struct surveyed_item){is_stack ? ITEM_STACK : ITEM_MAPPING, mapping->start,
                                   mapping->time, mapping->end - mapping->start, mapping->weight});
  // After a replay, or its thread's end, the same mapping has to be read again.
  if (!mapping->pages.is_read)
    survey->unchanged = (struct rss){0};
}

static void add_large_blocks(struct survey *survey, const struct process *process) {
  const struct large_block *block;
  MAP_EACH(block, &process->blocks.large) {
    const struct sample *sample = sample_map_find(&process->samples, block->address);
    double weight = (double)process_weigh(process, sample).bytes / (double)sample->size;
    uint64_t start = sample->address & ~WIRE_POOL_BIT;
    if (start < WIRE_POOL_BIT)
      add_range(
          survey, start, false,
          (struct surveyed_item){ITEM_BLOCK, sample->address, sample->time, sample->size, weight});
  }
}

static bool has_running_parent(const struct process *process) {
  const struct process *parent = process->forked ? heap_find_parent(process) : NULL;
  return parent != NULL && parent->state == PROCESS_RUNNING;
}

void survey_begin(struct survey *survey, struct process *process, uint64_t now) {
  const struct survey_state *state = &process->survey;
  *survey = (struct survey){.count_forked = has_running_parent(process) && !state->shares_little,
                            .unchanged = state->rss,
                            .main_stack = state->main_stack,
                            .heap = process->held.now.bytes,
                            .overhead = process->blocks.overhead +
                                        (int64_t)process->samples.count * LEDGER_BYTES_PER_SAMPLE};
  survey->wants_pages = !process->blind.out_of_date &&
                        !(survey->count_forked && process_elapsed(process, now) < CHILDHOOD);
  if (!survey->wants_pages)
    return;
  add_range(survey, 0, false, (struct surveyed_item){.kind = ITEM_MAIN_STACK});
  ARRAY_EACH(module, process->modules)
    if (module->end < WIRE_POOL_BIT)
      add_range(survey, module->start, false,
                (struct surveyed_item){ITEM_STATIC_DATA, .size = module->end - module->start});
  mapping_set_each(&process->mappings, add_mapping, survey);
  add_large_blocks(survey, process);
  // A page stops being shared when either process writes to it, which changes no RSS.
  if (survey->ranges_hash != state->ranges_hash || survey->count_forked || state->last.forked > 0)
    survey->unchanged = (struct rss){0};
}

void survey_clear(struct survey *survey) {
  free(survey->ranges.items);
  free(survey->items.items);
}

// NULL if the mapping or block has gone, or has changed its size.
static struct pages_seen *pages_of(struct process *process, const struct surveyed_item *item) {
  if (item->kind == ITEM_MAIN_STACK)
    return &process->resident.main_stack;
  if (item->kind == ITEM_STATIC_DATA)
    return &process->resident.static_data;
  if (item->kind == ITEM_BLOCK) {
    const struct sample *sample = sample_map_find(&process->samples, item->address);
    if (sample == NULL || sample->time != item->time || sample->size != item->size)
      return NULL;
    struct large_block *block =
        map_find(&process->blocks.large, hash_mix(item->address), NULL, NULL);
    return &block->pages;
  }
  struct live_mapping *mapping = mapping_set_find(&process->mappings, item->address);
  bool is_same =
      mapping != NULL && mapping->time == item->time && mapping->end - mapping->start == item->size;
  return is_same ? &mapping->pages : NULL;
}

// Whether realloc or mremap may have moved much of the memory out of the ranges that were read.
static bool missed_much(const struct survey *survey, struct process *process) {
  double missed = 0;
  ARRAY_EACH(range, survey->ranges) {
    const struct surveyed_item *item = &survey->items.items[range->tag];
    if (item->kind != ITEM_STACK && pages_of(process, item) == NULL)
      missed += (double)item->size - (double)range->resident;
  }
  return missed > LEAST_WORTH_A_RETRY && missed > (double)survey->rss.anonymous / 8;
}

static int64_t whole(double value) {
  return llround(fmin(value, (double)WIRE_MAX_BLOCK));
}

static void take_pages(const struct survey *survey, struct process *process) {
  double sums[ITEM_MAIN_STACK + 1] = {0}, large_blocks = 0;
  struct pages_seen *statics = &process->resident.static_data;
  statics->resident = statics->forked = 0;
  ARRAY_EACH(range, survey->ranges) {
    const struct surveyed_item *item = &survey->items.items[range->tag];
    struct pages_seen *pages = pages_of(process, item);
    if (pages != NULL) {
      pages->resident = range->resident + (pages == statics ? pages->resident : 0);
      pages->forked = range->forked + (pages == statics ? pages->forked : 0);
      pages->is_read = true;
    }
    sums[item->kind] += range->is_shared ? 0 : fmax(item->weight, 1) * (double)range->resident;
    large_blocks += item->kind == ITEM_BLOCK ? item->weight * (double)item->size : 0;
  }
  struct survey_state *state = &process->survey;
  state->untouched = whole(large_blocks - sums[ITEM_BLOCK]);
  state->last.parts[PART_MAPPINGS] = whole(sums[ITEM_MAPPING]);
  state->last.parts[PART_STACKS] = whole(sums[ITEM_STACK] + sums[ITEM_MAIN_STACK]);
  state->last.parts[PART_STATIC_DATA] = whole(sums[ITEM_STATIC_DATA]);
  state->last.forked = survey->forked;
  state->shares_little |= survey->count_forked && survey->forked < survey->rss.anonymous / 64;
  state->ranges_hash = survey->ranges_hash;
  state->main_stack = survey->main_stack;
  state->rss = survey->rss;
}

static void add_reading(const struct survey *survey, struct process *process, uint64_t time,
                        bool is_split) {
  const struct survey_state *state = &process->survey;
  struct recorded_process *recorded = &process->recorded;
  const struct rss *rss = &survey->rss;
  struct rss_reading reading = is_split ? state->last : (struct rss_reading){0};
  reading.time = time;
  reading.total = rss_total(rss);
  reading.anonymous = rss->anonymous;
  reading.shared = rss->shared;
  reading.swapped = rss->swapped;
  reading.heap = survey->heap;
  reading.freed = process->freed;
  reading.cpu_time = survey->cpu_time;
  reading.is_split = is_split;
  reading.parts[PART_BLOCKS] = whole(fmax((double)(survey->heap - is_split * state->untouched), 0));
  reading.parts[PART_OVERHEAD] = whole((double)survey->overhead);
  if (survey->count_forked && !survey->wants_pages)
    reading.forked = state->ranges_hash == 0 ? rss->anonymous : state->last.forked;
  process_add_reading(recorded, reading);
  recorded->rss = *rss;
  recorded->most_anonymous = (int64_t)max_u64(recorded->most_anonymous, rss->anonymous);
}

bool survey_apply(const struct survey *survey, struct process *process) {
  struct survey_state *state = &process->survey;
  if (survey->outcome == SURVEY_FAILED)
    return true;
  if (survey->outcome == SURVEY_WHOLE && state->retries < MOST_RETRIES &&
      missed_much(survey, process)) {
    state->retries++;
    return false;
  }
  state->retries = 0;
  uint64_t time = process_elapsed(process, survey->time);
  bool is_split = (survey->outcome == SURVEY_WHOLE || survey->outcome == SURVEY_UNCHANGED) &&
                  !process->blind.out_of_date;
  if (survey->outcome == SURVEY_REFUSED || is_split)
    process->recorded.pages_are_refused = !is_split;
  if (is_split && survey->outcome == SURVEY_WHOLE)
    take_pages(survey, process);
  if (is_split)
    resident_rows_update(process, time);
  add_reading(survey, process, time, is_split);
  return true;
}

void survey_end_process(struct process *process) {
  if (process->resident.updated_at != 0 && !process->replaying)
    resident_rows_update(process, process_elapsed(process, process->clock));
  survey_forget_process(process);
}

void survey_forget_process(struct process *process) {
  mapping_set_clear(&process->mappings);
  block_pages_clear(&process->blocks);
  resident_rows_clear(&process->resident);
}
