// Adds rows to a recording, summing those that have the same labels.
#ifndef MODEL_MERGE_H
#define MODEL_MERGE_H

#include "src/model/recording.h"

// Memory budgets strip the pid from processes that ended long ago, and the block size from idle
// rows, which moves amounts between rows. DETAIL_BY_NAME ignores both labels.
enum detail {
  DETAIL_ALL,
  DETAIL_NO_TIMELINES,
  DETAIL_BY_NAME, // only the heap's ALLOCATED and LIVE, by stack and by the name of the process
};

struct merge {
  struct recording *into;
  enum detail detail;
  struct map rows, processes;
  ARRAY(uint32_t) sums; // by process: the index of the total for its name, plus one, or 0
};

// Sums up any rows of `into` that have the same labels. Nothing else may change its rows until
// merge_end.
struct merge merge_begin(struct recording *into, enum detail detail);

// Also removes the rows that are all zeros.
void merge_end(struct merge *merge);

// The index of the same process, which is added if it is new.
uint32_t process_find_or_add(struct recording *into, struct map *known,
                             const struct recorded_process *process);

static inline uint32_t merge_process(struct merge *merge, const struct recorded_process *process) {
  return process_find_or_add(merge->into, &merge->processes, process);
}

// The row's process and stack must already be indexes in `into`.
void merge_row(struct merge *merge, const struct row *row);

// Copies stacks from another recording, and remembers their new indexes. Start with only `from`
// set.
struct transfer {
  const struct recording *from;
  uint32_t *stacks, *frames; // their indexes in `into`, plus one, or 0
};

uint32_t transfer_stack(struct transfer *transfer, struct recording *into, uint32_t stack);
void transfer_end(struct transfer *transfer);

// Selects what merge_recording adds. All zeros adds everything.
struct merge_part {
  bool is_of_one_owner;
  uid_t owner;
  unsigned left_out;      // a bit for each measure
  bool subtracts;         // negates the amounts, and copies no gaps
  const uint32_t *stacks; // if not NULL, what each of its stack indexes is in `into`
};

void merge_recording(struct merge *merge, const struct recording *from,
                     const struct merge_part *part);

// Subtracts `earlier`, except for the measures in `left_out`. A memory budget may since have moved
// allocations into the catch-all rows (OTHER_STACKS_FRAME, OTHER_NAME); DETAIL_BY_NAME subtracts
// them there, so that they do not count as new.
void recording_subtract(struct recording *later, const struct recording *earlier,
                        enum detail detail, unsigned left_out);

// Keeps the `count` rows that have the largest share of any measure, and sums the others under
// OTHER_STACKS_FRAME, with one sum each for up to `processes` processes, and one for all the rest.
// The result has no frame that it does not use.
struct recording *recording_largest_rows(const struct recording *recording, size_t count,
                                         size_t processes);

#endif
