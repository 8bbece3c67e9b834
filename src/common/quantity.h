// Numbers, sizes and durations as people type them. Safe inside malloc.
// Blanks, line ends and a byte-order mark around the value are ignored, and so is case.
// Each parser returns false, leaving its result alone, for anything else or on overflow.
#ifndef COMMON_QUANTITY_H
#define COMMON_QUANTITY_H

#include "src/common/basics.h"

// "42", "0x2a"
bool parse_count(const char *text, uint64_t *count);

// "4096", "512k", "1.5 GiB", "2MB": every prefix is a power of 1024.
bool parse_size(const char *text, uint64_t *bytes);

// "90" (seconds), "250ms", "1.5 min", "1h30m", "2d"
bool parse_duration(const char *text, uint64_t *nanoseconds);

// Finds `text` in the lower-case, NULL-ended `choices`.
bool parse_choice(const char *text, const char *const *choices, unsigned *index);

#endif
