// Recordings to and from gzipped pprof, which holds one measure beside ALLOCATED and no timelines.
#ifndef MODEL_PPROF_H
#define MODEL_PPROF_H

#include "src/model/recording.h"

// Comments that start with these are read back as gaps.
#define COMMENT_WARNING "warning: "
#define COMMENT_LOST_EVENTS "lost events: "
#define COMMENT_UNFOLLOWED "processes not followed: "
// Marks a profile of mappings, even an empty one.
#define COMMENT_MAPPINGS "resident bytes of mappings and thread stacks"
// These are ignored on reading, since the rows and frames say the same.
#define COMMENT_CUT_STACKS "cut stacks: "
#define COMMENT_UNNAMED_JIT "unnamed generated code: "

// With only `inuse` set, gives a heap profile with no comments.
struct pprof_options {
  enum measure inuse;
  bool is_of_mappings;     // the rows of mappings and thread stacks, in place of the heap's
  bool defaults_to_allocs; // viewers show alloc_space first
  bool has_no_duration;    // for scrapers, which take a profile that has one for a difference
  const char *const *comments;
  size_t comment_count;
};

// The caller frees the result.
void *pprof_encode(const struct recording *recording, const struct pprof_options *options,
                   size_t *size);

// Takes any pprof heap profile, gzipped or not. Each sample becomes a row, in order, whose inuse
// values are both LIVE and AT_EXIT. On failure returns NULL, and in `*problem` the cause, which the
// caller frees.
struct recording *pprof_decode(const void *data, size_t size, char **problem);

#endif
