// The reading of recordings, for `report`, `diff` and `check`.
#ifndef TOOLS_INPUT_H
#define TOOLS_INPUT_H

#include "tools/command.h"

// Says why, and returns NULL, if `path` cannot be read or lacks what the options ask for.
struct recording *read_recording(const char *path, const struct options *flags);

// Returns false, having said why and what to do instead, if `path` is itself a difference.
bool is_no_difference(const struct analysis *analysis, const char *path);

#endif
