// Copies the heap through a filter, into a recording whose stacks have no names yet.
// For the draining thread; another may read a copy once it is whole.
#ifndef HEAP_COPY_H
#define HEAP_COPY_H

#include "src/heap/heap.h"
#include "src/model/merge.h"

// All zeros copies everything.
struct heap_filter {
  const struct process *only; // its own view: with all that it inherited, and its own peak
  bool restricted;            // to the processes of `owner`
  uid_t owner;
  uint64_t retiring_at; // if not 0, only the processes that may retire then
  uint64_t older_than;  // leaves younger blocks out of LIVE and AT_EXIT
  enum detail detail;
  bool running_only; // for the job: AT_EXIT is made the same as LIVE
  bool is_final;     // no process that is still on its way will be heard from
};

// Generated code is named as it was at a given time.
struct copied_stack {
  struct heap_call *call;
  uint64_t time;
};

struct heap_copy {
  struct recording *recording; // a row's `stack` is an index into `stacks`
  ARRAY(struct copied_stack) stacks;
  struct heap_filter filter;
  bool hides_others; // the processes of other users
  uint64_t peaks;    // which of the heap's peaks AT_PEAK is of

  struct heap *heap;
  struct merge merge;
  struct map known_stacks;
  size_t next_process, next_site;
  uint32_t process; // the index of the one under way
};

// The heap is not tidied until heap_copy_continue has returned true. Events may come between its
// calls, so the figures may be of slightly different moments.
struct heap_copy *heap_copy_begin(struct heap *heap, const struct heap_filter *filter);
bool heap_copy_continue(struct heap_copy *copy, size_t most_sites);
void heap_copy_free(struct heap_copy *copy);

bool heap_filter_takes(const struct heap_filter *filter, const struct process *process);

struct ending process_ending(const struct process *process);

#endif
