// Lists of shell patterns, in which `*` matches a slash too.
#ifndef ANALYSIS_PATTERNS_H
#define ANALYSIS_PATTERNS_H

#include <fnmatch.h>

#include "src/common/basics.h"

// A NULL pattern ends the list early.
static inline bool matches_any(const char *text, const char *const *patterns, size_t count) {
  for (size_t i = 0; i < count && patterns[i] != NULL; i++)
    if (fnmatch(patterns[i], text, 0) == 0)
      return true;
  return false;
}

#define MATCHES(text, patterns) matches_any(text, patterns, COUNT_OF(patterns))

#endif
