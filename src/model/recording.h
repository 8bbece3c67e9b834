// All that is known about a run. Every file, profile and report is made from one of these.
// It owns its strings, which are never NULL, and are cleaned and interned on the way in: equal
// texts have equal addresses.
#ifndef MODEL_RECORDING_H
#define MODEL_RECORDING_H

#include "src/base/interner.h"
#include "src/model/process.h"
#include "src/model/row.h"
#include "src/model/source_line.h"

// A binary. A frame's address in it is its ELF address minus `elf_start` plus `start`.
struct module {
  const char *path, *build_id;
  const char *problem; // why it gives no names, such as "was replaced after it was loaded"
  uint64_t start, size, elf_start;
  bool is_executable;
};

enum frame_kind {
  FRAME_NATIVE,
  FRAME_JIT,         // in generated code
  FRAME_INTERPRETED, // a line of a script
  FRAME_LEFT_OUT,    // stands for the middle of a deep stack, or for many stacks together
  FRAME_KIND_COUNT,
};

struct frame {
  enum frame_kind kind;
  uint32_t module; // index; NO_MODULE for none
  uint64_t address;
  bool is_unnamed;                 // its one line is made from its address
  uint32_t line_count;             // at least 1
  const struct source_line *lines; // innermost inlined function first
};

// A stack is its innermost frame, called from another stack, which has a lower index.
struct stack {
  uint32_t parent, frame;
};

// The first module and the first stack of every recording. The empty stack has no frame.
enum { NO_MODULE = 0, EMPTY_STACK = 0 };

// The name of the process that stands for all further names, and likewise of the thread.
#define OTHER_NAME "other"

struct recording {
  struct interner strings;
  ARRAY(struct module) modules;
  ARRAY(struct frame) frames;
  ARRAY(struct stack) stacks;
  ARRAY(struct recorded_process) processes; // every row has one, even in an imported profile
  ARRAY(struct row) rows;
  ARRAY(struct gap) gaps;
  ARRAY(const char *) comments; // of an imported profile, other than those that became gaps

  uint64_t wall_time;           // when it ended, in nanoseconds since 1970
  uint64_t duration, peak_time; // from its start
  int64_t interval;             // the largest among the processes; 0 if unknown
  int64_t highest_rss;          // of any one process that was waited for; 0 if unknown
  bool finished;                // false for a checkpoint, saved during the run
  // An imported profile has neither timelines nor AT_PEAK, and some have no ALLOCATED.
  bool has_timeline, has_allocated;
  bool is_of_mappings; // an imported profile whose rows are resident mappings and thread stacks

  struct map known_modules, known_frames, known_stacks; // to indexes plus one
};

// Finished, with all measures and no rows.
struct recording *recording_new(void);
void recording_free(struct recording *recording);

// Copies the times, the interval and the flags.
void recording_copy_header(struct recording *to, const struct recording *from);

// The recording's own copy of `text`. NULL gives the empty string.
const char *recording_intern(struct recording *recording, const char *text);

// Each copies all that its argument points to, and returns an index. The first three add nothing
// that the recording already has.
uint32_t recording_add_module(struct recording *recording, const struct module *module);
uint32_t recording_add_frame(struct recording *recording, const struct frame *frame);
uint32_t recording_add_stack(struct recording *recording, uint32_t parent, uint32_t frame);
uint32_t recording_add_process(struct recording *recording, const struct recorded_process *process);
uint32_t recording_add_row(struct recording *recording, const struct row *row);
void recording_add_gap(struct recording *recording, const struct gap *gap);

// A frame with no code behind it. Its kind is FRAME_LEFT_OUT.
uint32_t recording_add_placeholder(struct recording *recording, const char *name);
#define OTHER_STACKS_FRAME "[smaller stacks]"
#define HOLE_FRAME "[frames left out]"
#define UNNAMED_SCRIPT_FRAME "[Python function]"

// The stack whose only frame is OTHER_STACKS_FRAME.
uint32_t recording_other_stacks(struct recording *recording);

// A frame named after its address, as in "libc.so.6+0x9a1f3".
uint32_t recording_add_unnamed_frame(struct recording *recording, enum frame_kind kind,
                                     uint32_t module, uint64_t address);

// Visits a stack and then each of its callers, through the declared index `at`.
#define STACK_EACH(at, recording, stack)                                                           \
  for (uint32_t at = (stack); (at) != EMPTY_STACK; (at) = (recording)->stacks.items[at].parent)

static inline const struct frame *recording_frame(const struct recording *recording,
                                                  uint32_t stack) {
  return &recording->frames.items[recording->stacks.items[stack].frame];
}

static inline const struct recorded_process *row_process(const struct recording *recording,
                                                         const struct row *row) {
  return &recording->processes.items[row->process];
}

// The sum over the heap's rows. LIVE counts running processes only.
struct amount recording_total(const struct recording *recording, enum measure measure);

// A row's part in that total.
static inline struct amount row_amount(const struct recording *recording, const struct row *row,
                                       enum measure measure) {
  bool counts = measure != LIVE || process_is_running(row_process(recording, row));
  return counts ? row->amounts[measure] : (struct amount){0, 0};
}

// The wall-clock time that `measure` refers to: the peak or the end.
static inline uint64_t recording_moment(const struct recording *recording, enum measure measure) {
  return recording->wall_time -
         (measure == AT_PEAK ? recording->duration - recording->peak_time : 0);
}

// Each sums `count` over the gaps with the relevant reasons.
int64_t recording_lost_events(const struct recording *recording);
int64_t recording_unfollowed_processes(const struct recording *recording);

// Its approximate size in memory.
size_t recording_memory(const struct recording *recording);

#endif
