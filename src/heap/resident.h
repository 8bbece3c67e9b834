// The rows of resident bytes: of mappings, stacks, static data and large blocks, and of the free
// memory that blocks pin. They change only when they are brought up to date with a survey.
//
// Their timelines are of what the process has resident, also where its parent has the same pages.
// Their LIVE leaves those pages out, so that a sum over processes counts them once.
#ifndef HEAP_RESIDENT_H
#define HEAP_RESIDENT_H

#include "src/heap/rows.h"

// Of one mapping or block. All zeros has not been read.
struct pages_seen {
  int64_t resident, forked;
  int64_t counted; // the resident bytes when the rows were last brought up to date
  bool is_read;
};

// All zeros is empty.
struct resident_rows {
  struct map sums; // by row, for those that have resident bytes
  struct pages_seen main_stack, static_data;
  uint64_t updated_at; // since the process started; 0 for never
};

// `time` counts from the start of the process.
void resident_rows_update(struct process *process, uint64_t time);

// The rows keep their figures.
void resident_rows_clear(struct resident_rows *rows);

#endif
