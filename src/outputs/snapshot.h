// A copy of the heap's figures at one moment, quick to take, and symbolized on another thread.
#ifndef OUTPUTS_SNAPSHOT_H
#define OUTPUTS_SNAPSHOT_H

#include "src/heap/heap.h"

enum snapshot_view {
  VIEW_LIVE, // what running processes hold
  VIEW_EXIT, // that, and what ended ones held at their end
  VIEW_PEAK, // what was live when the total was highest
};

// All zeros asks for all that is live.
struct snapshot_request {
  enum snapshot_view view;
  const struct process *only; // its own view: with all that it inherited, and its own peak
  bool restricted;            // to the processes of `owner`
  uid_t owner;
  uint64_t older_than; // leaves out younger blocks; not for VIEW_PEAK
  bool is_final;       // no process that is still on its way will be heard from
};

struct snapshot_process {
  int32_t pid;
  char name[PROCESS_NAME_SIZE];
};

struct snapshot_row {
  struct stack *stack;
  uint32_t process; // index
  bool inherited;
  uint64_t block_size;
  uint64_t time; // at which generated code in the stack is to be named
  struct amount allocated, live;
  const struct tally *tally; // valid only until the heap next changes
};

struct snapshot {
  struct heap *heap;
  ARRAY(struct snapshot_process) processes;
  ARRAY(struct snapshot_row) rows;
  ARRAY(char *) comments;
  uint64_t interval; // the largest among the processes
  uint64_t wall_time, duration;
  struct snapshot_request request;
  size_t next_process, next_tally; // how far the copy has come
};

// These two are for the draining thread.
struct snapshot *snapshot_take(struct heap *heap, const struct snapshot_request *request);
void snapshot_free(struct snapshot *snapshot);

// snapshot_take in slices of about `tallies`, with events in between, so that its figures may be of
// slightly different moments. Continue until that returns true: the heap is not tidied meanwhile.
struct snapshot *snapshot_begin(struct heap *heap, const struct snapshot_request *request);
bool snapshot_continue(struct snapshot *snapshot, size_t tallies);

bool snapshot_includes(const struct snapshot_request *request, const struct process *process);

#endif
