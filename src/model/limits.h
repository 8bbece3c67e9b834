// Limits on a recording that is read from a file, so that processing it cannot overflow or hang.
#ifndef MODEL_LIMITS_H
#define MODEL_LIMITS_H

#include "src/model/recording.h"

#define TIME_LIMIT (INT64_C(1) << 60)
#define BYTES_LIMIT (INT64_C(1) << 61)
#define RSS_LIMIT (INT64_C(1) << 52)
#define STACK_LIMIT ((size_t)30000000)

// Returns `recording` if `*problem` is NULL and it keeps to the limits. Otherwise frees it, and
// returns NULL with the cause in `*problem`. Its indexes and enums are known to be in range.
struct recording *recording_if_sound(struct recording *recording, char **problem);

#endif
