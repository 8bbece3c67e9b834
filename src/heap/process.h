// What the collector knows of one process image: from an exec or fork to the next exec or the end.
#ifndef HEAP_PROCESS_H
#define HEAP_PROCESS_H

#include "src/base/identity.h"
#include "src/heap/block_pages.h"
#include "src/heap/mapping_set.h"
#include "src/heap/survey.h"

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

// What keeps a process's figures from being the whole truth. A copy turns these into gaps.
struct blind_spots {
  uint64_t skipped;      // events left out while no collector was reading
  uint64_t lost;         // events that the host could not even note down
  uint64_t unfollowed;   // forked children that could not connect
  bool out_of_date;      // events are missing, and no replay has yet made up for them
  uint8_t patch_outcome; // enum wire_patch_outcome
  bool own_allocator, without_outbox, is_attached;
  uint32_t python_gaps, python_version; // as in wire_interpreter
  const char *dropped;                  // why the collector stopped listening; a string literal
};

struct process {
  struct heap *heap;
  struct family *family;
  struct host_identity identity;
  uid_t owner;        // who may read its profile
  int32_t pid;        // for labels
  uint64_t pid_inode; // tells two processes with one pid apart; 0 if the kernel cannot
  uint64_t image, parent_image, interval;
  bool forked;
  char name[PROCESS_NAME_SIZE], command[WIRE_COMMAND_SIZE];

  enum process_state state;
  uint64_t end_time; // when the collector found out
  uint64_t died_at;  // the best guess at when it really ended, or 0
  bool exited_normally, has_successor, oom_killed;
  int wait_status; // -1 if unknown
  uint32_t exec;   // enum wire_exec, at its end
  struct blind_spots blind;

  // Its start and its RSS, as they go into a recording. A copy fills in the rest.
  struct recorded_process recorded;
  int64_t freed;    // bytes so far
  uint64_t horizon; // since its start: the latest time in its timelines
  uint64_t age;     // since its start: when the real clock was last read to check such a time

  // The stream's state.
  uint64_t clock; // the latest time in it
  bool replaying;
  ARRAY(struct loaded_module) modules; // by id, less one
  ARRAY(struct code *) functions;      // of scripts, by id
  size_t functions_memory;
  struct code *generated_code;
  bool jit_finished;

  struct row_set rows;
  struct sample_map samples;
  size_t stale_samples;     // from before the replay that is under way, and not yet seen in it
  struct peak_counter held; // with all that it inherited
  struct amount live;       // its part of the heap's total
  bool shares_samples;
  size_t memory_after_folding;
  bool is_trimmed;

  // What explains its RSS.
  struct mapping_set mappings;
  struct block_pages blocks;
  struct resident_rows resident;
  struct survey_state survey;
};

static inline struct amount process_weigh(const struct process *process,
                                          const struct sample *sample) {
  return sample_weight(sample->size, process->interval, sample->dither);
}

// A time of the host's clock, as its timelines count it.
uint64_t process_elapsed(struct process *process, uint64_t time);

#endif
