// The sums for one stack, thread, kind and size of block in one process. The live heap, every copy
// of it and every file hold these same rows.
#ifndef MODEL_ROW_H
#define MODEL_ROW_H

#include "src/model/timeline.h"

// Estimates, in whole numbers, so that taking away all that was added leaves exactly zero.
// Only a difference of two recordings has negative ones.
struct amount {
  int64_t objects, bytes;
};

static inline struct amount amount_plus(struct amount a, struct amount b) {
  return (struct amount){a.objects + b.objects, a.bytes + b.bytes};
}

static inline struct amount amount_minus(struct amount a, struct amount b) {
  return (struct amount){a.objects - b.objects, a.bytes - b.bytes};
}

static inline struct amount amount_negated(struct amount amount) {
  return (struct amount){-amount.objects, -amount.bytes};
}

static inline bool amount_is_zero(struct amount amount) {
  return (amount.objects | amount.bytes) == 0;
}

// Files store these numbers, and those of the other enums in this folder: add at the end.
enum row_kind {
  ROW_HEAP,
  ROW_POOL,           // a runtime's small objects
  ROW_MAPPING,        // from here on, resident bytes, which are no part of the heap's totals
  ROW_THREAD_STACK,   // under the stack that created the thread
  ROW_RESIDENT_BLOCK, // of large blocks, which a ROW_HEAP counts by their size as well
  ROW_PINNED,         // free parts of the slabs that these blocks are in; it has no timeline
  ROW_KIND_COUNT,
};

// The `entry` of a ROW_MAPPING or a ROW_THREAD_STACK.
enum row_source {
  SOURCE_MMAP = 128,
  SOURCE_STATIC_DATA,
  SOURCE_THREAD,
  SOURCE_ENDED_THREAD, // neither joined nor detached
  SOURCE_MAIN_STACK,
};

// The `entry` of a heap row that reached malloc through operator new: NEW_FORM, and any of the
// rest.
enum new_form {
  NEW_FORM = 192,
  NEW_FORM_ARRAY = 1,
  NEW_FORM_ALIGNED = 2,
  NEW_FORM_NOTHROW = 4,
  NEW_FORM_END = NEW_FORM + 8,
};

// Why a stack does not reach its root, or has a hole.
enum stack_cut { CUT_NONE, CUT_TOO_DEEP, CUT_UNKNOWN_CODE, CUT_BAD_FRAME, CUT_COUNT };

// A block that several processes hold through fork counts in one of them at a time: in the one
// that allocated it, and once that has freed it or ended, in an `inherited` row of another.
enum measure {
  ALLOCATED, // since the process began
  LIVE,      // now; in a process that has ended, at its end. The timeline tracks this
  AT_PEAK,   // when the total of all running processes was highest
  AT_EXIT,   // as LIVE, but an ended process holds nothing that it only inherited
  MEASURE_COUNT,
};

struct row {
  uint32_t process, stack; // indexes
  const char *thread;      // its name, or empty
  int64_t block_size;      // exact for a stack's first few sizes, then a size class; 0 if mixed
  uint8_t kind;            // enum row_kind
  uint8_t cut;             // enum stack_cut
  uint8_t entry;           // enum wire_entry, new_form or row_source; or 0
  bool inherited;          // allocated before the process was forked
  struct amount amounts[MEASURE_COUNT];
  struct timeline *timeline; // holds a reference
};

// The same amounts under `stack`, with thread, size, cut and entry cleared so that such rows merge.
static inline struct row row_among_others(const struct row *row, uint32_t stack) {
  struct row other = *row;
  other.stack = stack;
  other.thread = "";
  other.block_size = other.cut = other.entry = 0;
  return other;
}

static inline bool row_is_empty(const struct row *row) {
  bool is_empty = row->timeline == NULL || row->timeline->count == 0;
  for (int measure = 0; measure < MEASURE_COUNT; measure++)
    is_empty &= amount_is_zero(row->amounts[measure]);
  return is_empty;
}

static inline bool row_is_heap(const struct row *row) {
  return row->kind <= ROW_POOL;
}

#endif
