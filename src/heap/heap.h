// The live heap of every process that a collector has heard from. For the draining thread only.
#ifndef HEAP_HEAP_H
#define HEAP_HEAP_H

#include "src/heap/process.h"

#define DEFAULT_PROCESS_MEMORY_LIMIT (UINT64_C(4) << 30)

// An image that has not said hello this long after its exec is not going to.
#define SUCCESSOR_WAIT SECOND

// Older ended processes are summed up by name.
enum { ENDED_PROCESSES_KEPT = 4096 };

// The name of their sum, once there are too many names.
#define SHARED_SUM_NAME "other"

// A process that should have connected.
struct absentee {
  int32_t pid;
  char name[WIRE_NAME_SIZE];
};

struct heap {
  struct stack_store store;
  uint64_t process_memory_limit; // of the collector's memory
  uint64_t start_time;
  struct total charged; // all running processes, with each inherited block once

  ARRAY(struct process *) processes; // oldest first
  size_t running, ended;             // `ended` leaves out the summed-up entries
  struct map latest_by_pid, families;
  ARRAY(struct process *) settling; // ended, with their samples still in memory

  size_t pins; // while there are any, no process or tally is freed or changes its index
  uint64_t images_seen, events;
  uint64_t refused; // processes that were turned away
  const char *refusal;
  ARRAY(struct absentee) absentees;
};

struct heap *heap_new(struct binary_store *binaries, uint64_t process_memory_limit);
void heap_free(struct heap *heap);

// `hello` has been checked.
struct process *heap_add_process(struct heap *heap, const struct wire_hello *hello,
                                 const struct host_identity *identity, uid_t owner);

// The image with this pid that started last, or NULL.
struct process *heap_find_pid(const struct heap *heap, int32_t pid);

// Once for each pid, up to a limit. It is taken back if the process connects after all.
void heap_note_absentee(struct heap *heap, const struct absentee *absentee);

// An ended process may still turn out to have been replaced, for a few seconds.
void heap_end_process(struct process *process, enum process_state state, uint64_t now);

// Frees what ended processes no longer need. Call now and then.
void heap_tidy(struct heap *heap, uint64_t now);

#endif
