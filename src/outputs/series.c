#include "src/outputs/series.h"

#include <string.h>

#include "src/model/merge.h"

// Pyroscope takes 16,000 samples, and answers 429 for ever to more than its burst of 2 MB.
enum { MOST_ROWS = 15000, MOST_BYTES = 1500000, MOST_NAMES = 500 };

// The share of those limits for stacks with their own allocation counter. The rest is for live
// rows.
enum { MOST_COUNTERS = MOST_ROWS / 3 * 2, MOST_COUNTER_BYTES = MOST_BYTES / 3 * 2 };

enum { ALL_BUT_ALLOCATED = ~(1 << ALLOCATED) };

// An upper bound on the row's size in pprof, before compression.
static size_t row_bytes(const struct recording *recording, const struct row *row) {
  size_t bytes = 56;
  STACK_EACH(at, recording, row->stack)
    bytes += recording->stacks.items[at].frame < 16000 ? 2 : 3;
  return bytes;
}

static size_t frame_bytes(const struct frame *frame) {
  size_t bytes = 24;
  for (const struct source_line *line = frame->lines; line < frame->lines + frame->line_count;
       line++)
    bytes += 32 + strlen(line->function) + strlen(line->file) +
             (line->system_name != line->function ? strlen(line->system_name) : 0);
  return bytes;
}

static size_t profile_bytes(const struct recording *recording) {
  size_t bytes = 0;
  ARRAY_EACH(row, recording->rows)
    bytes += row_bytes(recording, row);
  ARRAY_EACH(frame, recording->frames)
    bytes += frame_bytes(frame);
  return bytes;
}

// Takes over `recording`.
static struct recording *cut_down(struct recording *recording, size_t rows, size_t most_bytes) {
  struct recording *largest = recording_largest_rows(recording, rows, MOST_NAMES);
  rows = min_u64(rows, recording->rows.count);
  for (size_t bytes; rows > 0 && (bytes = profile_bytes(largest)) > most_bytes;) {
    recording_free(largest);
    rows = rows * (most_bytes / 10 * 9) / bytes;
    largest = recording_largest_rows(recording, rows, MOST_NAMES);
  }
  recording_free(recording);
  return largest;
}

static struct recording *copy_of(const struct recording *recording, unsigned left_out) {
  struct recording *copy = recording_new();
  recording_copy_header(copy, recording);
  struct merge merge = merge_begin(copy, DETAIL_BY_NAME);
  merge_recording(&merge, recording, &(struct merge_part){.left_out = left_out});
  merge_end(&merge);
  return copy;
}

struct recording *series_since(const struct recording *now, const struct recording *earlier) {
  struct recording *since = copy_of(now, 0);
  if (earlier != NULL)
    recording_subtract(since, earlier, DETAIL_BY_NAME, ALL_BUT_ALLOCATED);
  return cut_down(since, MOST_ROWS, MOST_BYTES);
}

static bool has_risen(struct amount change) {
  return change.bytes > 0 && change.objects >= 0;
}

static int most_allocated_first(const void *left, const void *right) {
  int64_t a = ((const struct row *)left)->amounts[ALLOCATED].bytes;
  int64_t b = ((const struct row *)right)->amounts[ALLOCATED].bytes;
  return (a < b) - (a > b);
}

// A stack gets its own counter if there is room, and then keeps it for ever.
// The first `known` rows of `risen` have one.
static void raise_counters(struct merge *served, struct recording *risen, size_t known) {
  struct recording *into = served->into;
  struct transfer transfer = {.from = risen};
  size_t bytes = profile_bytes(into), frames = into->frames.count;
  struct amount rest = {0, 0};
  if (risen->rows.count > known)
    qsort(risen->rows.items + known, risen->rows.count - known, sizeof *risen->rows.items,
          most_allocated_first);
  ARRAY_EACH(source, risen->rows) {
    struct row row = *source;
    bool has_room = into->rows.count < MOST_COUNTERS && bytes < MOST_COUNTER_BYTES;
    bool is_known = source < risen->rows.items + known;
    if (!has_risen(row.amounts[ALLOCATED]) || !(is_known || has_room)) {
      rest = amount_plus(rest, row.amounts[ALLOCATED]);
      continue;
    }
    row.process = merge_process(served, row_process(risen, &row));
    row.stack = transfer_stack(&transfer, into, row.stack);
    merge_row(served, &row);
    bytes += is_known ? 0 : row_bytes(into, &row);
    for (; frames < into->frames.count; frames++)
      bytes += frame_bytes(&into->frames.items[frames]);
  }
  struct row other = {.process =
                          merge_process(served, &(struct recorded_process){.name = OTHER_NAME}),
                      .stack = recording_other_stacks(into),
                      .amounts[ALLOCATED] = rest};
  if (has_risen(rest))
    merge_row(served, &other);
  transfer_end(&transfer);
}

struct recording *series_counters(const struct recording *now, struct recording *served) {
  // All that the counters do not yet show.
  struct recording *risen = recording_new();
  struct merge merge = merge_begin(risen, DETAIL_BY_NAME);
  merge_recording(&merge, served, &(struct merge_part){.subtracts = true});
  size_t known = risen->rows.count;
  merge_recording(&merge, now, &(struct merge_part){.left_out = ALL_BUT_ALLOCATED});
  struct merge counters = merge_begin(served, DETAIL_BY_NAME);
  raise_counters(&counters, risen, known);
  merge_end(&counters);
  merge_end(&merge);
  recording_free(risen);

  struct recording *result =
      cut_down(copy_of(now, 1U << ALLOCATED), MOST_ROWS - served->rows.count,
               MOST_BYTES - min_u64(profile_bytes(served), MOST_COUNTER_BYTES));
  merge = merge_begin(result, DETAIL_BY_NAME);
  merge_recording(&merge, served, &(struct merge_part){0});
  merge_end(&merge);
  return result;
}
