#include "src/preload/tracker/slab_survey.h"

#include "src/preload/tracker/recorder.h"
#include "src/preload/tracker/tracker.h"

// A batch takes several times as long as a sample, so there are at most 20 a second. The exception
// is a heap that has shrunk: a mass of frees may be the program's last calls for a long while, so
// then up to 1,000 batches may follow each other at once.
#define PERIOD (SECOND / 20)
#define LONGEST_BURST (1000 * PERIOD)

// Stands for the number of samples, which is looked up only when a batch runs.
#define ALL_SAMPLES SIZE_MAX

// Frees can leave no more memory in half-empty slabs than they released. Less than this is ignored.
enum { FALL_WORTH_A_BURST = 2 << 20 };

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
  if (survey->owed == ALL_SAMPLES && (survey->owed = ledger_count(&recorder->ledger)) == 0)
    return;
  uint64_t earliest = recorder->now - min_u64(recorder->now, LONGEST_BURST);
  survey->rate_clock = max_u64(survey->rate_clock, earliest) + PERIOD;
  survey->last_batch = recorder->now;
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

static void note_change(struct recorder *recorder, uint64_t size, bool is_free) {
  struct slab_survey *survey = &recorder->slabs;
  uint64_t bytes = max_u64(size, recorder->channel.connection.hello.interval);
  if (size > LARGEST_IN_A_SLAB)
    bytes = 0;
  if (is_free) {
    survey->owed = ALL_SAMPLES;
    survey->fall += bytes;
  } else {
    survey->fall -= min_u64(survey->fall, bytes);
  }
}

static bool is_batch_due(const struct slab_survey *survey, uint64_t now) {
  return survey->rate_clock <= now && survey->owed > 0 &&
         (now - survey->last_batch >= PERIOD || survey->fall >= FALL_WORTH_A_BURST);
}

void slab_survey_step(struct recorder *recorder, uint64_t size, bool is_free) {
  struct slab_survey *survey = &recorder->slabs;
  // Pairs with the release in slab_survey_start.
  control_by_path *control = atomic_load_explicit(&survey->control, memory_order_acquire);
  if (control == NULL)
    return;
  note_change(recorder, size, is_free);
  // In a thread that has never allocated, the query would make jemalloc set up its caches.
  if (is_batch_due(survey, recorder->now) && tracker_sampler.begun)
    survey_batch(recorder, control);
}
