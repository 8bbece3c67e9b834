// What the collector knows of one process image: from an exec or fork to the next exec or the end.
#ifndef HEAP_PROCESS_H
#define HEAP_PROCESS_H

#include "src/heap/chronicle.h"
#include "src/heap/sample_map.h"
#include "src/heap/tally.h"

enum process_state {
  PROCESS_RUNNING,
  PROCESS_ENDED,
  PROCESS_REPLACED, // by exec: its heap is gone, not leaked
};

enum { PROCESS_NAME_SIZE = 64 };

struct loaded_module {
  struct code *code;
  uint64_t start, end;
};

// What keeps a process's figures from being the whole truth.
struct blind_spots {
  uint64_t skipped;    // events left out while no collector was reading
  uint64_t lost;       // events that the host could not even note down
  uint64_t unfollowed; // forked children that could not connect
  bool out_of_date;    // events are missing, and no replay has yet made up for them
  bool own_allocator, without_outbox;
  const char *dropped;     // why the collector stopped listening; a string literal
  uint64_t most_anonymous; // the highest anonymous RSS seen
};

struct process {
  struct heap *heap;
  struct family *family; // NULL once its samples can no longer matter to another process
  struct host_identity identity;
  uid_t owner;        // who may read its profile
  int32_t pid;        // for labels; 0 in an entry that sums up many ended processes
  uint64_t pid_inode; // tells two processes with one pid apart; 0 if the kernel cannot
  uint64_t image, parent_image, interval;
  bool forked;
  char name[PROCESS_NAME_SIZE], command[WIRE_COMMAND_SIZE];

  enum process_state state;
  uint64_t end_time;     // when the collector found out
  uint64_t settled_time; // when its samples were last thinned out
  bool exited_normally, has_successor, oom_killed;
  int wait_status; // -1 if unknown
  struct blind_spots blind;

  // The stream's state.
  uint64_t clock;         // the latest time in it
  uint64_t counted_until; // samples up to this time are already in `allocated`
  bool replaying;
  ARRAY(struct loaded_module) modules; // by id, less one
  ARRAY(struct site *) sites_by_id;
  struct code *generated_code;
  bool jit_finished;

  struct tally_set tallies;
  struct sample_map samples;
  struct total held;
  struct chronicle chronicle;
  bool shares_samples;
};

static inline struct amount process_weigh(const struct process *process,
                                          const struct sample *sample) {
  return sample_weight(sample->size, process->interval, sample->dither);
}

#endif
