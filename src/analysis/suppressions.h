// LeakSanitizer's suppression files: one `leak:PATTERN` a line.
#ifndef ANALYSIS_SUPPRESSIONS_H
#define ANALYSIS_SUPPRESSIONS_H

#include "src/analysis/frames.h"

struct suppression {
  char *pattern;
  int64_t bytes; // live bytes that it has hidden
  bool used;
};

// All zeros is empty.
struct suppressions {
  ARRAY(struct suppression) rules;
  struct map matches; // from the address of a source line to its first rule, plus one
};

// Each adds rules, and returns NULL or a message for `say`, which the caller frees.
char *suppressions_load(struct suppressions *suppressions, const char *path);
char *suppressions_parse(struct suppressions *suppressions, const char *data, size_t size);

void suppressions_clear(struct suppressions *suppressions);

// A pattern matches anywhere in the text. `*` is any run of characters; `^` and `$` anchor it.
bool suppression_matches(const char *pattern, const char *text);

// The rule that matches the allocation function, or a function, source file or module on the row's
// path; or NULL. The recording must outlive `suppressions`.
struct suppression *suppressions_find(struct suppressions *suppressions, const struct row *row,
                                      const struct path *path);

#endif
