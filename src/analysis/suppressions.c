#include "src/analysis/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>

#include "src/base/files.h"
#include "src/base/text.h"
#include "src/common/entry_names.h"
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

// The index of the first rule that matches any of the texts, or the number of rules.
static size_t first_match(const struct suppressions *suppressions, char *const *texts,
                          size_t count) {
  for (size_t rule = 0; rule < suppressions->rules.count; rule++)
    for (size_t i = 0; i < count; i++)
      if (suppression_matches(suppressions->rules.items[rule].pattern, texts[i]))
        return rule;
  return suppressions->rules.count;
}

// LeakSanitizer sees the functions of libc under their inner names or under those of its own
// interceptors, and one in an anonymous namespace without any scope.
static size_t match_function(const struct suppressions *suppressions, const char *full,
                             const char *bare, const char *file, const char *module) {
  static const char anonymous[] = "(anonymous namespace)::";
  const char *unscoped = bare, *plain = bare + strspn(bare, "_");
  for (const char *at; (at = strstr(unscoped, anonymous)) != NULL;)
    unscoped = at + strlen(anonymous);
  if (strncmp(plain, "GI_", 3) == 0)
    plain += 3 + strspn(plain + 3, "_");
  char *texts[] = {must_copy_text(full),
                   must_copy_text(bare),
                   must_copy_text(unscoped),
                   must_copy_text(file),
                   must_copy_text(module),
                   must_copy_text(plain),
                   must_format("__interceptor_%s", plain),
                   must_format("__GI_%s", plain),
                   must_format("__GI___%s", plain)};
  enum { ALIASES = 4 };
  bool in_libc = starts_with(basename(module), "libc.so");
  size_t rule = first_match(suppressions, texts, COUNT_OF(texts) - (in_libc ? 0 : ALIASES));
  for (size_t i = 0; i < COUNT_OF(texts); i++)
    free(texts[i]);
  return rule;
}

static size_t match_operator(const struct suppressions *suppressions, unsigned form) {
  const char *name = form & NEW_FORM_ARRAY ? "operator new[]" : "operator new";
  char *texts[] = {must_copy_text(name),
                   must_format("%s(unsigned long%s%s)", name,
                               form & NEW_FORM_ALIGNED ? ", std::align_val_t" : "",
                               form & NEW_FORM_NOTHROW ? ", std::nothrow_t const&" : "")};
  size_t rule = first_match(suppressions, texts, COUNT_OF(texts));
  free(texts[0]);
  free(texts[1]);
  return rule;
}

static size_t match_entry(const struct suppressions *suppressions, unsigned entry) {
  if (entry == WIRE_ENTRY_NEW || entry == WIRE_ENTRY_NEW_ARRAY)
    return match_operator(suppressions, entry == WIRE_ENTRY_NEW ? 0 : NEW_FORM_ARRAY);
  // The C++ library's throwing new[] jumps to new and leaves no frame, so it may have been either.
  if (entry >= NEW_FORM && entry < NEW_FORM_END)
    return min_u64(
        match_operator(suppressions, entry),
        match_operator(suppressions, entry & NEW_FORM_NOTHROW ? entry : entry | NEW_FORM_ARRAY));
  const char *name = entry_name(entry);
  if (name == NULL)
    return suppressions->rules.count;
  char *texts[] = {must_copy_text(name), must_format("__interceptor_%s", name)};
  size_t rule = first_match(suppressions, texts, COUNT_OF(texts));
  free(texts[0]);
  free(texts[1]);
  return rule;
}

struct suppression *suppressions_find(struct suppressions *suppressions, const struct row *row,
                                      const struct path *path) {
  size_t rule = suppressions->rules.count;
  for (size_t i = 0; i <= path->calls.count && rule == suppressions->rules.count; i++) {
    const struct call *call = i == 0 ? NULL : path->calls.items[i - 1];
    uint64_t hash = hash_mix(call == NULL ? row->entry : (uintptr_t)call->source);
    uintptr_t known = (uintptr_t)map_find(&suppressions->matches, hash, NULL, NULL);
    if (known == 0) {
      known = 1 + (call == NULL
                       ? match_entry(suppressions, row->entry)
                       : match_function(suppressions, call->source->function, call->function->name,
                                        call->source->file, call->module));
      map_add(&suppressions->matches, hash, (void *)known);
    }
    rule = known - 1;
  }
  return rule < suppressions->rules.count ? &suppressions->rules.items[rule] : NULL;
}
