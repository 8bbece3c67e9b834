// Text for people. Names from a host or a binary are arbitrary bytes until they pass through here.
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <string.h>

#include "src/common/basics.h"

static inline bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// A copy, which the caller frees, that is valid UTF-8 and safe to print to a terminal: control
// characters, direction overrides and stray bytes become \xNN. Cleaning twice changes nothing more.
char *text_clean(const char *raw);

bool text_is_clean(const char *text);

// Cuts off blanks, line ends and a byte-order mark, in place.
char *text_trim(char *text);

// Returned by value, so that `format_size(n).text` can be an argument.
struct short_text {
  char text[32];
};

// "512 B", "1.5 MiB", "-20.0 KiB"
struct short_text format_size(int64_t bytes);

// "250 ms", "1.5 s", "3 min 20 s", "2 h 5 min"
struct short_text format_duration(uint64_t nanoseconds);

// Prints "heapprof: ..." on stderr, cleaned, with later lines indented to match. Say the cause on
// the first line, and the next step on the second.
PRINTF_LIKE(1) void say(const char *format, ...);

#endif
