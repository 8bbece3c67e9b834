// Puts into words what a recording leaves out, and how its processes ended.
#ifndef REPORT_GAPS_H
#define REPORT_GAPS_H

#include "src/base/text.h"
#include "src/model/pprof.h"

// The caller frees each sentence and the array, as sentences_free does.
typedef ARRAY(char *) sentence_list;
void sentences_free(sentence_list *sentences);

// Each names the cause and, where there is one, the next step. `shown` is the measure in view.
sentence_list gap_warnings(const struct recording *recording, enum measure shown);

// The share of the bytes in `shown` whose stacks are cut, from 0 to 100.
double cut_stacks_percent(const struct recording *recording, enum measure shown);

size_t unnamed_generated_frames(const struct recording *recording);

// "exited with status 0", "was killed by SIGKILL" and the like; "still running" for ENDING_NONE.
struct ending_text {
  char text[48];
};
struct ending_text ending_text(struct ending ending);

// The counts of the gaps, their warnings, and the recording's own comments.
sentence_list profile_comments(const struct recording *recording, enum measure shown);

// Gzipped pprof, with those comments.
void *report_pprof(const struct recording *recording, struct pprof_options options, size_t *size);

#endif
