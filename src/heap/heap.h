// The live heap of every running process, and of those that ended moments ago. For the draining
// thread only.
#ifndef HEAP_HEAP_H
#define HEAP_HEAP_H

#include "src/heap/process.h"

#define DEFAULT_PROCESS_MEMORY_LIMIT (UINT64_C(4) << 30)

// An image that has not said hello this long after its exec is not going to.
#define SUCCESSOR_WAIT SECOND

// A process that should have connected.
struct unprofiled_process {
  int32_t pid;
  char name[WIRE_NAME_SIZE];
};

struct heap {
  struct heap_call_tree tree;
  uint64_t start_time;
  int32_t command_pid;      // 0 if there is no command
  struct peak_counter live; // all running processes, with each inherited block once
  struct amount allocated;  // by all processes, ever
  int64_t highest_rss;      // as in struct recording

  ARRAY(struct process *) processes; // oldest first
  size_t running;
  struct map latest_by_pid, by_image, families;

  uint64_t process_memory_limit; // of the collector's memory
  size_t history_budget, rows_memory, memory_after_folding;

  size_t pins; // while there are any, no process, site or row is freed or changes its index
  uint64_t images_seen, events;
  uint64_t lost_by_retired; // events
  uint64_t refused;         // processes that were turned away
  const char *refusal;
  ARRAY(struct unprofiled_process) unprofiled;

  // The heap itself does not use these; src/ingest and src/outputs do.
  struct binary_store *binaries;
  struct retired_processes *retired;
};

struct heap *heap_new(uint64_t process_memory_limit);
void heap_free(struct heap *heap);

// `hello` has been checked.
struct process *heap_add_process(struct heap *heap, const struct wire_hello *hello,
                                 const struct host_identity *identity, uid_t owner);

// The image with this pid that started last, or NULL.
struct process *heap_find_pid(const struct heap *heap, int32_t pid);

// The image that `child` was forked from, or NULL.
struct process *heap_find_parent(const struct process *child);

// Once for each pid, up to a limit. It is taken back if the process connects after all.
void heap_note_unprofiled(struct heap *heap, const struct unprofiled_process *process);

// An ended process may still turn out to have been replaced, until it retires.
void heap_end_process(struct process *process, enum process_state state, uint64_t now);

// Whether nothing more can be learnt of a process, so that it may leave the heap.
bool process_may_retire(const struct process *process, uint64_t now);

// Frees those processes. Copy them first. The heap must have no pins.
void heap_retire(struct heap *heap, uint64_t now);

// Keeps to the memory budgets. Call after each round of events.
void heap_tidy(struct heap *heap, uint64_t now);

#endif
