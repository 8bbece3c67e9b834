#include "src/analysis/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>

#include "src/analysis/folding.h"
#include "src/analysis/names.h"
#include "src/base/files.h"
#include "src/base/text.h"
#include "src/common/hash.h"

enum { FILE_LIMIT = 4 << 20 };

// One file often serves several sanitizers.
static const char *const other_kinds[] = {"race",
                                          "race_top",
                                          "thread",
                                          "mutex",
                                          "signal",
                                          "deadlock",
                                          "called_from_lib",
                                          "interceptor_name",
                                          "interceptor_via_fun",
                                          "interceptor_via_lib",
                                          "odr_violation",
                                          "vptr_check"};

// A NUL-ended copy in UTF-8, or NULL if this is not text. Windows tools save UTF-16.
static char *as_utf8(const char *data, size_t size) {
  bool big_endian = size >= 2 && (memcmp(data, "\xfe\xff", 2) == 0 || data[0] == '\0');
  bool little_endian = size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || data[1] == '\0');
  size_t room = 2 * size, length = size;
  char *text = must_alloc(room + 1, 1), *out = text;
  if (big_endian || little_endian) {
    iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    length = SIZE_MAX;
    if (converter != (iconv_t)-1) {
      if (iconv(converter, (char **)&data, &size, &out, &room) != (size_t)-1)
        length = (size_t)(out - text);
      iconv_close(converter);
    }
  } else {
    memcpy(text, data, size);
  }
  if (strlen(text) == length)
    return text;
  free(text);
  return NULL;
}

// A comment starts a line or follows a blank: the names of lambdas have # in them.
static void cut_comment(char *line) {
  for (char *mark = line; (mark = strchr(mark, '#')) != NULL; mark++)
    if (mark == line || isblank((unsigned char)mark[-1]))
      *mark-- = '\0';
}

static char *parse_line(struct suppressions *suppressions, char *line, size_t number) {
  cut_comment(line = text_trim(line));
  if (*line == '\0')
    return NULL;
  char *problem = must_format("line %zu is \"%.80s\", not leak:PATTERN", number, line);
  char *pattern = line, *kind = text_trim(strsep(&pattern, ":"));
  bool known = pattern != NULL && strcasecmp(kind, "leak") == 0 && *(pattern = text_trim(pattern));
  if (known)
    ARRAY_ADD(suppressions->rules, (struct suppression){.pattern = must_copy_text(pattern)});
  for (size_t i = 0; i < COUNT_OF(other_kinds); i++)
    known |= pattern != NULL && strcasecmp(kind, other_kinds[i]) == 0;
  if (!known)
    return problem;
  free(problem);
  return NULL;
}

char *suppressions_parse(struct suppressions *suppressions, const char *data, size_t size) {
  char *text = as_utf8(data, size), *problem = NULL;
  if (text == NULL)
    return must_copy_text("it is not text");
  size_t number = 1;
  for (char *line = text, *next; *line != '\0' && problem == NULL; line = next) {
    char *end = line + strcspn(line, "\r\n");
    next = end + strspn(end, "\r");
    next += *next == '\n';
    *end = '\0';
    problem = parse_line(suppressions, line, number++);
  }
  free(text);
  return problem;
}

char *suppressions_load(struct suppressions *suppressions, const char *path) {
  char *data;
  size_t size;
  int result = file_load(AT_FDCWD, path, FILE_LIMIT, &data, &size);
  char *cause = result == 0        ? suppressions_parse(suppressions, data, size)
                : result == -EFBIG ? must_copy_text("it is larger than 4 MiB, which is the limit")
                                   : must_copy_text(strerror(-result));
  if (result == 0)
    free(data);
  if (cause == NULL)
    return NULL;
  char *message = must_format("cannot use the suppressions in %s: %s.\n"
                              "Each line should be like leak:my_function, or a # comment.",
                              path, cause);
  free(cause);
  return message;
}

void suppressions_clear(struct suppressions *suppressions) {
  ARRAY_EACH(rule, suppressions->rules)
    free(rule->pattern);
  free(suppressions->rules.items);
  map_clear(&suppressions->matches);
  *suppressions = (struct suppressions){0};
}

bool suppression_matches(const char *pattern, const char *text) {
  if (*text == '\0')
    return false;
  bool anchored = *pattern == '^';
  const char *end = strchr(text, '\0');
  for (pattern += anchored;; anchored = false) {
    size_t length = strcspn(pattern, "*"), left = (size_t)(end - text);
    if (pattern[length] == '\0' && length > 0 && pattern[length - 1] == '$') {
      length--;
      return (anchored ? length == left : length <= left) && !memcmp(end - length, pattern, length);
    }
    const char *found = memmem(text, left, pattern, length);
    if (found == NULL || (anchored && found != text))
      return false;
    if (pattern[length] == '\0')
      return true;
    text = found + length;
    pattern += length + 1;
  }
}

// The index of the first rule that matches, or the number of rules.
static size_t first_match(const struct suppressions *suppressions, const struct source_line *line,
                          const char *module) {
  char *bare = name_bare(line->function); // as reports show it
  const char *texts[] = {line->function, bare, line->file, module};
  size_t rule = 0;
  for (bool found = false; !found && rule < suppressions->rules.count; rule += !found)
    for (size_t i = 0; i < COUNT_OF(texts) && !found; i++)
      found = suppression_matches(suppressions->rules.items[rule].pattern, texts[i]);
  free(bare);
  return rule;
}

struct suppression *suppressions_find(struct suppressions *suppressions,
                                      const struct profile *profile,
                                      const struct profile_sample *sample) {
  struct source_frame frame;
  for (struct frame_cursor cursor = {0}; frame_next(profile, sample, &cursor, &frame);) {
    uint64_t hash = hash_mix((uintptr_t)frame.source);
    uintptr_t known = (uintptr_t)map_find(&suppressions->matches, hash, NULL, NULL);
    if (known == 0) {
      known = first_match(suppressions, frame.source, frame.module) + 1;
      map_add(&suppressions->matches, hash, (void *)known);
    }
    if (known <= suppressions->rules.count)
      return &suppressions->rules.items[known - 1];
  }
  return NULL;
}
