#include "src/preload/tracker/slab_survey.h"

#include "src/preload/tracker/recorder.h"
#include "src/preload/tracker/tracker.h"

// 20 batches a second, and up to 1,000 at once after a quiet time: a mass of frees may be the last
// thing that the program does for a long while.
#define PRICE (SECOND / 20)
#define SAVINGS (1000 * PRICE)

// With 4 KiB pages jemalloc's slabs hold blocks of up to 14 KiB, and with 64 KiB pages this much.
enum { LARGEST_IN_A_SLAB = 224 << 10 };

void slab_survey_start(struct slab_survey *survey, control_by_name *find,
                       control_by_path *control) {
  size_t depth = SLAB_QUERY_DEPTH;
  if (find("experimental.utilization.batch_query", survey->query, &depth) == 0)
    atomic_store_explicit(&survey->control, control, memory_order_release);
}

// jemalloc faults on an address that was never its own.
static bool is_in_a_slab(const struct recorder *recorder, const struct ledger_entry *sample) {
  if (sample->stack == 0 || sample->size > LARGEST_IN_A_SLAB || sample->address % 8 != 0)
    return false;
  const struct mapping *mapping = mapping_table_find(&recorder->mappings.table, sample->address);
  return mapping != NULL && mapping->stack == 0;
}

static size_t choose_blocks(struct recorder *recorder) {
  struct slab_survey *survey = &recorder->slabs;
  size_t count = 0;
  for (size_t looks = 0; looks < SLAB_BATCH && survey->owed > 0; looks++) {
    const struct ledger_entry *sample = ledger_next(&recorder->ledger, &survey->cursor);
    if (sample == NULL) {
      survey->cursor = 0;
      continue;
    }
    survey->owed--;
    if (is_in_a_slab(recorder, sample))
      survey->blocks[count++] = sample->address;
  }
  return count;
}

// The query takes none of jemalloc's locks. The blocks stay live, since freeing them takes ours.
__attribute__((noinline)) static void survey_batch(struct recorder *recorder,
                                                   control_by_path *control) {
  struct slab_survey *survey = &recorder->slabs;
  size_t count = choose_blocks(recorder), size = count * sizeof *survey->answers;
  if (count == 0 || control(survey->query, SLAB_QUERY_DEPTH, survey->answers, &size, survey->blocks,
                            count * sizeof *survey->blocks) != 0)
    return;
  for (size_t i = 0; i < count; i++) {
    uint32_t regions = (uint32_t)survey->answers[i].regions;
    survey->record.slabs[i] =
        (struct wire_slab){survey->blocks[i], regions - (uint32_t)survey->answers[i].free, regions};
  }
  survey->record.header = (struct wire_header){
      .type = WIRE_SLABS, .size = sizeof(struct wire_header) + count * sizeof(struct wire_slab)};
  channel_write(&recorder->channel, &survey->record.header);
}

void slab_survey_step(struct recorder *recorder, bool after_free) {
  struct slab_survey *survey = &recorder->slabs;
  // Pairs with the release in slab_survey_start.
  control_by_path *control = atomic_load_explicit(&survey->control, memory_order_acquire);
  if (control == NULL)
    return;
  if (after_free)
    survey->owed = ledger_count(&recorder->ledger);
  // In a thread that has never allocated, the query would make jemalloc set up its caches.
  if (survey->paid_until > recorder->now || survey->owed == 0 || !tracker_sampler.begun)
    return;
  uint64_t earliest = recorder->now - min_u64(recorder->now, SAVINGS);
  survey->paid_until = max_u64(survey->paid_until, earliest) + PRICE;
  survey_batch(recorder, control);
}
