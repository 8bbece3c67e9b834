// What keeps growing, and the code to blame for it. docs/reference/growth.md gives the method.
#ifndef ANALYSIS_FINDINGS_H
#define ANALYSIS_FINDINGS_H

#include "src/analysis/estimate.h"
#include "src/analysis/frames.h"
#include "src/analysis/groups.h"

enum finding_kind {
  FINDING_HEAP,
  FINDING_MAPPING,
  FINDING_THREAD_STACKS,
  FINDING_ALLOCATOR, // resident memory that no block, mapping or stack explains
  FINDING_KIND_COUNT,
};

enum { PARTS_KEPT = 3 };

// A rise that no call path proves counts if it is this much of what the processes hold.
#define MATERIAL 0.1

struct grown_row {
  const struct row *row;
  double bytes;
};

typedef ARRAY(struct grown_row) grown_row_list;

struct finding {
  enum finding_kind kind;
  struct rate rate;
  struct estimate grown;
  double from, until; // seconds on the recording's clock
  bool went_idle;     // at `until`, which is otherwise the end
  bool freed_at_exit;
  bool lacks_earlier;   // its process was attached to
  bool is_stranded;     // of FINDING_ALLOCATOR: the heap fell, and RSS did not
  enum runtime runtime; // whose own heap this is; then no caller is blamed

  const struct recorded_process *process; // the one that grew most
  size_t process_count;

  struct path path;                // of the most growth, from where the growth meets; or empty
  const struct call *blamed;       // in `path`, or NULL
  const struct call *allocated_in; // likewise
  const struct call *telling;      // likewise: the caller that tells it from its healthy twins
  const struct call *pool;         // likewise
  size_t other_paths;              // that lead to `blamed`, and grow too

  // Where the growth is spread over several calls of the blamed function: the largest of those.
  struct finding_part {
    const struct call *call;
    double share;
  } parts[PARTS_KEPT];
  size_t part_count;

  grown_row_list rows;
};

enum answer_kind { ANSWER_UNKNOWN, ANSWER_BOUNDED, ANSWER_GROWING };

// Why something is unknown; the later, the graver.
enum doubt {
  DOUBT_NONE,
  DOUBT_STILL_RISING,
  DOUBT_STOPPED,       // it rose during a short spell of work, which may have been start-up
  DOUBT_YOUNG_PROCESS, // it grows in what may be a helper
  DOUBT_MAY_REPLACE,   // it grows while RSS does not, perhaps in place of blocks from before an
                       // attach
  DOUBT_TOO_FEW_SAMPLES,
  DOUBT_UNEXPLAINED, // its RSS rises steadily, and no one part of it does
  DOUBT_TOO_SHORT,
  DOUBT_INCOMPLETE, // a gap hides a process, or its blocks
  DOUBT_NO_TIMELINE,
};

struct findings {
  enum answer_kind answer;
  ARRAY(struct finding) list; // the fastest first

  // For ANSWER_UNKNOWN: why, and for a rise, what it is.
  enum doubt doubt;
  struct finding suspect;

  struct finding handover; // the largest rise that a fall elsewhere cancels, or all zeros

  double least_seen;    // bytes a second; a slower leak could have been missed
  double *judged_until; // for each process: seconds on the recording's clock; NAN if not judged
};

// `left_out` has a flag for each row.
struct findings findings_of(const struct recording *recording, struct frames *frames,
                            struct scope scope, const bool *left_out);
void findings_clear(struct findings *findings);
void finding_clear(struct finding *finding);

#endif
