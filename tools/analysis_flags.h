// The options, and the reading of recordings, that `report`, `diff`, `check` and `top` share.
#ifndef TOOLS_ANALYSIS_FLAGS_H
#define TOOLS_ANALYSIS_FLAGS_H

#include "src/analysis/analysis.h"
#include "tools/command.h"

enum { FLAG_WRAPPER = 256, FLAG_NO_FOLD, FLAG_BY, FIRST_READER_FLAG };

#define ANALYSIS_LETTERS ":p:h"

// clang-format off
#define ANALYSIS_OPTIONS                                                                           \
  {"pid", required_argument, NULL, 'p'},                                                           \
  {"by", required_argument, NULL, FLAG_BY},                                                        \
  {"wrapper", required_argument, NULL, FLAG_WRAPPER},                                              \
  {"no-fold", no_argument, NULL, FLAG_NO_FOLD},                                                    \
  {"help", no_argument, NULL, 'h'}
// clang-format on

#define ANALYSIS_HELP                                                                              \
  "  -p, --pid PID          only this process\n"                                                   \
  "      --by GROUP         site (the default), function, module, thread or process\n"             \
  "      --wrapper REGEX    also count these functions as part of malloc; may be repeated\n"       \
  "      --no-fold          take malloc's direct caller for the call site\n"

// Exits if the value is bad. Free `options->fold.wrappers.items` when done.
void analysis_flags_take(struct analysis_options *options, int option, const char *value);

// The value of --top, where 0 means all. Exits if it is bad.
size_t top_argument(const char *text);

// Says why, and returns NULL, if `path` cannot be read or lacks what the options ask for.
struct recording *read_recording(const char *path, const struct analysis_options *options);

#endif
