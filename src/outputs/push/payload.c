#include "src/outputs/push/payload.h"

#include "src/base/gzip.h"
#include "src/model/pprof.h"
#include "src/outputs/regroup.h"
#include "src/outputs/symbolize.h"

#define MERGED_FRAME "[smaller stacks]"

// The server takes 16,000 samples, and answers 429 for ever to more than its burst of 2 MB.
enum { MOST_STACKS = 15000, MOST_MERGED_SAMPLES = 500, MOST_UNPACKED_BYTES = 1500000 };

// A row counts for its larger share: of the live bytes, or of the allocated bytes.
static double share(const struct snapshot_row *row, const struct snapshot_row *total) {
  double live = (double)row->live.bytes / (double)max_u64(total->live.bytes, 1);
  double allocated = (double)row->allocated.bytes / (double)max_u64(total->allocated.bytes, 1);
  return live > allocated ? live : allocated;
}

static int largest_first(const void *left, const void *right, void *total) {
  double a = share(left, total), b = share(right, total);
  return (a < b) - (a > b);
}

static void add_row_to(struct snapshot_row *sum, const struct snapshot_row *row) {
  sum->allocated = amount_plus(sum->allocated, row->allocated);
  sum->live = amount_plus(sum->live, row->live);
}

static void sort_rows(struct snapshot *rows) {
  struct snapshot_row total = {0};
  ARRAY_EACH(row, rows->rows)
    add_row_to(&total, row);
  if (rows->rows.count > 0)
    qsort_r(rows->rows.items, rows->rows.count, sizeof total, largest_first, &total);
}

// One sample for each process name. The last is for all further names.
static void add_merged(struct profile *profile, const struct snapshot *rows, size_t first) {
  struct snapshot_row *sums = must_alloc(MOST_MERGED_SAMPLES + 1, sizeof *sums);
  for (const struct snapshot_row *row = rows->rows.items + first;
       row < rows->rows.items + rows->rows.count; row++)
    add_row_to(&sums[min_u64(row->process, MOST_MERGED_SAMPLES)], row);
  struct source_line line = {MERGED_FRAME, MERGED_FRAME, "", 0};
  uint32_t location = profile_add_location(profile, &(struct profile_location){1, 0, 1, &line});
  for (size_t i = 0; i <= MOST_MERGED_SAMPLES; i++) {
    struct amount allocated = sums[i].allocated, live = sums[i].live;
    if (allocated.objects == 0 && live.objects == 0)
      continue;
    struct profile_sample sample = {
        .values = {(int64_t)allocated.objects, (int64_t)allocated.bytes, (int64_t)live.objects,
                   (int64_t)live.bytes},
        .locations = &location,
        .depth = 1,
        .process = i < MOST_MERGED_SAMPLES ? rows->processes.items[i].name : SHARED_SUM_NAME};
    profile_add_sample(profile, &sample);
  }
  free(sums);
}

static void *encode_largest(const struct snapshot *rows, size_t count, size_t *size) {
  struct snapshot largest = *rows;
  largest.rows.count = count;
  struct profile *profile = snapshot_symbolize(&largest);
  // The server makes a series of each set of labels, and thread names have no bound.
  ARRAY_EACH(sample, profile->samples)
    sample->thread = NULL;
  if (count < rows->rows.count)
    add_merged(profile, rows, count);
  void *file = pprof_encode(profile, size);
  profile_free(profile);
  return file;
}

void *payload_encode(const struct snapshot *snapshot, const struct snapshot *earlier,
                     size_t *size) {
  struct snapshot rows =
      regroup(snapshot, &(struct regrouping){DETAIL_ALL_BY_NAME, earlier, SUBTRACT_ALLOCATED});
  sort_rows(&rows);
  size_t count = min_u64(rows.rows.count, MOST_STACKS), unpacked;
  void *file = encode_largest(&rows, count, size);
  while (count > 0 && (unpacked = gzip_stated_size(file, *size)) > MOST_UNPACKED_BYTES) {
    free(file);
    count = count * (MOST_UNPACKED_BYTES / 10 * 9) / unpacked;
    file = encode_largest(&rows, count, size);
  }
  regroup_free(&rows);
  return file;
}
