#include "src/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "src/base/memory.h"

// The length of the printable character at `text`, or 0.
static size_t printable_length(const unsigned char *text) {
  if (text[0] < 0x80)
    return text[0] >= ' ' && text[0] != 0x7f;
  if (text[0] < 0xc2 || text[0] > 0xf4)
    return 0;
  size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
  uint32_t code = text[0] & (0xffU >> (length + 1));
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
  bool surrogate = code >= 0xd800 && code <= 0xdfff;
  bool steers_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < smallest[length] || code > 0x10ffff || surrogate || steers_layout ? 0 : length;
}

char *text_clean(const char *raw) {
  char *clean = must_resize(NULL, strlen(raw) + 1, strlen("\\xNN")), *end = clean;
  while (*raw != '\0') {
    size_t length = printable_length((const unsigned char *)raw);
    if (length == 0)
      end += sprintf(end, "\\x%02x", (unsigned char)*raw++);
    else
      end = mempcpy(end, raw, length), raw += length;
  }
  *end = '\0';
  return must_resize(clean, (size_t)(end - clean) + 1, 1);
}

bool text_is_clean(const char *text) {
  for (size_t length; (length = printable_length((const unsigned char *)text)) > 0;)
    text += length;
  return *text == '\0';
}

// Blanks, no-break and zero-width spaces, byte-order marks and the end-of-file mark of DOS.
char *text_trim(char *text) {
  static const char *const blanks[] = {" ",    "\t",     "\r",     "\n",    "\f",
                                       "\x1a", "\u00a0", "\u200b", "\ufeff"};
  size_t length = strlen(text);
  for (size_t i = 0; i < COUNT_OF(blanks);) {
    size_t width = strlen(blanks[i]), before = length;
    if (length >= width && memcmp(text + length - width, blanks[i], width) == 0)
      length -= width;
    if (length >= width && memcmp(text, blanks[i], width) == 0)
      text += width, length -= width;
    i = length == before ? i + 1 : 0;
  }
  text[length] = '\0';
  return text;
}

struct short_text format_size(int64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  struct short_text result;
  double value = (double)bytes;
  size_t unit = 0;
  for (; value >= 1023.95 || value <= -1023.95; unit++)
    value /= 1024;
  snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, value, units[unit]);
  return result;
}

struct short_text format_duration(uint64_t nanoseconds) {
  struct short_text result;
  unsigned long seconds = nanoseconds / SECOND;
  if (seconds == 0)
    snprintf(result.text, sizeof result.text, "%lu ms", nanoseconds / MILLISECOND);
  else if (seconds < 60)
    snprintf(result.text, sizeof result.text, "%.1f s", (double)nanoseconds / SECOND);
  else if (seconds < 3600)
    snprintf(result.text, sizeof result.text, "%lu min %lu s", seconds / 60, seconds % 60);
  else if (seconds < 86400)
    snprintf(result.text, sizeof result.text, "%lu h %lu min", seconds / 3600, seconds / 60 % 60);
  else
    snprintf(result.text, sizeof result.text, "%lu d %lu h", seconds / 86400, seconds / 3600 % 24);
  return result;
}

void say(const char *format, ...) {
  char *message;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&message, format, arguments);
  va_end(arguments);
  if (length < 0)
    return;
  flockfile(stderr);
  const char *prefix = "heapprof: ";
  for (char *rest = message; rest != NULL; prefix = "          ") {
    char *line = text_clean(strsep(&rest, "\n"));
    fprintf(stderr, "%s%s\n", prefix, line);
    free(line);
  }
  funlockfile(stderr);
  free(message);
}
