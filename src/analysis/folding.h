// Finds the call site of a stack: its first frame, from the leaf, that is not an allocator wrapper.
#ifndef ANALYSIS_FOLDING_H
#define ANALYSIS_FOLDING_H

#include "src/model/profile.h"

// All zeros folds the built-in wrappers.
struct fold_rules {
  bool off;
  ARRAY(const char *) wrappers; // extended regular expressions that pass fold_pattern_problem
};

// NULL for a valid pattern, or what is wrong with it, which the caller frees.
char *fold_pattern_problem(const char *pattern);

// A frame of a profile, inlined or not. It points into the profile.
struct source_frame {
  const struct source_line *source;
  const char *module; // a path, or empty
};

// Visits the frames of a stack from the leaf. Start with all zeros.
struct frame_cursor {
  uint32_t location, line;
};
bool frame_next(const struct profile *profile, const struct profile_sample *sample,
                struct frame_cursor *cursor, struct source_frame *frame);

// Remembers names by address, so free it before any profile that it has seen. For one thread.
struct folding;
struct folding *folding_new(const struct fold_rules *rules);
void folding_free(struct folding *folding);

// The site, and in `*folded` how many frames lie between it and the allocator.
struct source_frame folding_find_site(struct folding *folding, const struct profile *profile,
                                      const struct profile_sample *sample, uint32_t *folded);

#endif
