#include "src/model/limits.h"

#define FRAME_LIMIT UINT64_C(200000000)

static bool adds_up(uint64_t *total, int64_t value) {
  *total += value < 0 ? -(uint64_t)value : (uint64_t)value;
  return *total <= BYTES_LIMIT;
}

static bool amounts_fit(const struct recording *recording) {
  uint64_t bytes[MEASURE_COUNT] = {0}, objects[MEASURE_COUNT] = {0}, cohorts = 0, freed = 0;
  bool fit = true;
  ARRAY_EACH(row, recording->rows) {
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
      fit &= adds_up(&bytes[measure], row->amounts[measure].bytes) &&
             adds_up(&objects[measure], row->amounts[measure].objects);
    COHORT_EACH(cohort, row->timeline)
      fit &= adds_up(&cohorts, cohort->bytes);
    for (size_t i = 0; row->timeline != NULL && i < LIFETIME_CLASSES; i++)
      fit &= adds_up(&freed, row->timeline->lifetimes[i]);
  }
  return fit;
}

static bool frames_fit(const struct recording *recording) {
  uint64_t *depths = must_alloc(recording->stacks.count, sizeof *depths), frames = 0;
  for (uint32_t i = 1; i < recording->stacks.count; i++)
    depths[i] =
        depths[recording->stacks.items[i].parent] + recording_frame(recording, i)->line_count;
  ARRAY_EACH(row, recording->rows)
    frames = min_u64(frames + depths[row->stack], FRAME_LIMIT + 1);
  free(depths);
  return frames <= FRAME_LIMIT;
}

struct recording *recording_if_sound(struct recording *recording, char **problem) {
  if (*problem == NULL && recording->stacks.count > STACK_LIMIT)
    *problem = must_format("it has over %zu call paths, the limit", STACK_LIMIT);
  if (*problem == NULL && !frames_fit(recording))
    *problem = must_format("its stacks have over %lu frames, the limit", FRAME_LIMIT);
  if (*problem == NULL && !amounts_fit(recording))
    *problem = must_copy_text("it is damaged: its values add up to more than 2 EiB");
  if (*problem == NULL)
    return recording;
  recording_free(recording);
  return NULL;
}
