// One process image in a recording, from an exec or fork to the next exec or the end, and what
// could not be recorded.
#ifndef MODEL_PROCESS_H
#define MODEL_PROCESS_H

#include <sys/types.h>

#include "src/base/memory.h"
#include "src/base/rss.h"

enum ending_kind {
  ENDING_NONE,       // it still runs
  ENDING_EXITED,     // `code` is its status
  ENDING_SIGNALLED,  // `code` is the signal
  ENDING_OOM_KILLED, // only probably, if `code` is unknown
  ENDING_REPLACED,   // by exec: its heap is gone, not leaked
  ENDING_DROPPED,    // by the collector; a gap says why
  ENDING_UNKNOWN,    // it was killed or called _exit, or this is a sum of many
  ENDING_KIND_COUNT,
};

enum { CODE_UNKNOWN = -1 };

struct ending {
  enum ending_kind how;
  int code;
};

static inline bool ending_is_failure(struct ending ending) {
  return ending.how == ENDING_SIGNALLED || ending.how == ENDING_OOM_KILLED ||
         (ending.how == ENDING_EXITED && ending.code > 0);
}

enum allocator {
  ALLOCATOR_UNKNOWN,
  ALLOCATOR_GLIBC,
  ALLOCATOR_JEMALLOC,
  ALLOCATOR_TCMALLOC,
  ALLOCATOR_MIMALLOC,
  ALLOCATOR_COUNT,
};

// What explains anonymous memory, resident or swapped out. Some are estimates, so together they may
// come to more than there is.
enum anonymous_part {
  PART_BLOCKS,   // the live heap, less the untouched pages of large blocks
  PART_OVERHEAD, // the allocator's headers and rounding, and the library's ledger
  PART_MAPPINGS,
  PART_STACKS,
  PART_STATIC_DATA,
  ANONYMOUS_PART_COUNT,
};

// One measurement of a process's memory. Unlike a timeline's, its time is not rounded to a tick.
struct rss_reading {
  uint64_t time;
  int64_t total;
  int64_t anonymous; // RSS_UNKNOWN in a recording of format 1
  int64_t swapped;
  int64_t heap;      // the live heap at that moment, with all that was inherited; or RSS_UNKNOWN
  int64_t freed;     // heap bytes so far, also of blocks too brief for a timeline; 0 in format 1
  uint64_t cpu_time; // so far; likewise
  int64_t shared;
  int64_t forked; // the part of `anonymous` that is shared with its running parent
  int64_t parts[ANONYMOUS_PART_COUNT];
  bool is_split; // its pagemap was read; if not, `parts` is incomplete
};

enum { RSS_UNKNOWN = -1 };

// Times count from its `start`, as in its rows' timelines.
struct recorded_process {
  int32_t pid; // 0 for a sum of many processes, which has no times and no timelines
  uid_t owner;
  const char *name, *command;
  bool is_command;             // it has the pid that `run` started or `attach` was given
  bool forked;                 // it began with fork, not exec
  bool has_no_profiled_parent; // so it is no helper; known only where there is no command
  struct ending ending;

  int64_t start;          // from the start of the recording; negative if it began earlier
  uint64_t observed_from; // before this, only the blocks that survived until then are known
  uint64_t duration;
  uint64_t tick; // the longest in its timelines

  int64_t interval;                 // mean bytes between samples; 0 if unknown
  int64_t peak_bytes, most_objects; // its own, with all that it inherited

  enum allocator allocator;
  bool has_mappings;      // its mappings and thread stacks were recorded
  bool pages_are_refused; // the collector may not read which of them are resident

  struct rss rss; // at the last of its readings
  int64_t most_anonymous;
  ARRAY(struct rss_reading) readings; // oldest first
};

static inline bool process_is_running(const struct recorded_process *process) {
  return process->ending.how == ENDING_NONE;
}

// Adds a reading that is no earlier than the others, and now and then thins those out to the last
// of each tick.
void process_add_reading(struct recorded_process *process, struct rss_reading reading);

enum gap_reason {
  GAP_NOTED,          // an imported file has a warning, which is the `detail`
  GAP_DROPPED,        // the collector stopped listening; `detail` completes "the process ..."
  GAP_OUT_OF_DATE,    // `count` events are missing, and no replay has made up for them
  GAP_LOST_EVENTS,    // `count` events never reached the process's ledger
  GAP_SKIPPED_EVENTS, // `count` events were left out, and a replay has restored the live heap
  GAP_LOST_CHILDREN,  // `count` forked children could not connect
  GAP_LOST_AT_EXEC,   // it ran a program that never connected
  GAP_NEVER_CONNECTED,
  GAP_REFUSED, // `count` connections; `detail` completes "the last one ..."
  // Its blocks bypass the hooks. `count` is 1 + enum wire_patch_outcome, or 0 in a forked child.
  GAP_OWN_ALLOCATOR,
  GAP_NO_OUTBOX,
  GAP_SHARED_PEAK,     // the peak is that of all users, of whom this recording shows one
  GAP_EARLIER_BLOCKS,  // blocks from before the attach are unknown
  GAP_UNKNOWN_PYTHON,  // no frames and no small objects; `detail` names the version
  GAP_PYTHON_OBJECTS,  // small objects have bypassed the hooks
  GAP_PYTHON_NAMES,    // it ran more functions than can be named
  GAP_OTHER_COLLECTOR, // it ran a program that connects to another
  GAP_REASON_COUNT,
};

// A reason why the recording is incomplete. Only src/report puts these into words.
struct gap {
  enum gap_reason reason;
  int32_t pid;
  uid_t owner;
  const char *name; // of the process; empty if the gap is of no one process
  int64_t count;
  const char *detail;
};

#endif
