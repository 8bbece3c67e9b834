#include "src/analysis/names.h"

#include <ctype.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/base/text.h"

// Past the bracket that closes the one at `text`, or NULL.
static const char *skip_brackets(const char *text) {
  char open = *text, close = open == '<' ? '>' : open == '(' ? ')' : open == '[' ? ']' : '}';
  size_t depth = 0;
  for (const char *at = text; *at != '\0'; at++) {
    depth += *at == open;
    if (*at == close && at[-1] != '-' && --depth == 0)
      return at + 1;
  }
  return NULL;
}

// The length of a part that is kept although it has brackets or blanks, or 0.
static size_t literal_length(const char *text, bool starts_word) {
  if (!starts_word)
    return 0;
  if (starts_with(text, "operator") && !isalnum((unsigned char)text[8]) && text[8] != '_') {
    const char *symbol = text + strlen("operator");
    size_t length = starts_with(symbol, "()") ? 2 : strcspn(symbol, *symbol == ' ' ? "(<" : "( ");
    return (size_t)(symbol - text) + length;
  }
  // "(anonymous namespace)", "{lambda(int)#1}", Go's "(*Type)" and Java's "<init>"
  bool is_constructor = starts_with(text, "<init>") || starts_with(text, "<clinit>");
  const char *end = *text == '(' || *text == '{' || is_constructor ? skip_brackets(text) : NULL;
  return end == NULL ? 0 : (size_t)(end - text);
}

static char *append_bare(char *start, char *out, const char *text, const char *end,
                         bool with_templates) {
  while (text < end) {
    size_t literal = literal_length(text, out == start || out[-1] == ':' || out[-1] == '.');
    if (literal > 0) {
      literal = min_u64(literal, (size_t)(end - text));
      out = mempcpy(out, text, literal);
      text += literal + (text[literal] == ' ' && text[literal + 1] == '<');
    } else if (strchr("<([", *text) != NULL) {
      const char *after = skip_brackets(text);
      if (after == NULL)
        return mempcpy(out, text, (size_t)(end - text));
      if (with_templates && *text == '<')
        out = mempcpy(out, text, (size_t)(after - text));
      text = after;
    } else if (starts_with(text, "::<")) {
      text += 2;
    } else if (*text != ' ') {
      *out++ = *text++;
    } else if (starts_with(text, " const") && !isalnum((unsigned char)text[6]) && text[6] != '_') {
      text += strlen(" const");
    } else if (text[1] == '[' || text[1] == '&') {
      text += strspn(text, " &");
    } else {
      out = start; // that was the return type
      text++;
    }
  }
  return out;
}

static void drop_compiler_suffix(char *name) {
  static const char *const suffixes[] = {".cold", ".constprop", ".isra",
                                         ".llvm", ".lto_priv",  ".part"};
  for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
    char *found = strstr(name, suffixes[i]);
    const char *rest = found == NULL ? NULL : found + strlen(suffixes[i]);
    if (rest != NULL && found != name &&
        (*rest == '.' ? isdigit((unsigned char)rest[1]) : *rest == '\0' && i == 0))
      *found = '\0';
  }
}

// Names from a JIT hold a path, and anything at all may be a symbol.
static bool follows_a_grammar(const char *function) {
  if (strstr(function, " /") || strstr(function, ":/") || starts_with(function, "py::") ||
      starts_with(function, "JS:"))
    return false;
  if (*function == '<')
    return skip_brackets(function) != NULL && starts_with(skip_brackets(function), "::");
  return strchr(function, '(') != NULL || strstr(function, "::") != NULL ||
         strpbrk(function, " <[") == NULL;
}

static char *shorten(const char *function, bool with_templates) {
  if (!follows_a_grammar(function))
    return must_copy_text(function);
  char *bare = must_alloc(strlen(function) + 1, 1), *out = bare;
  const char *rest = *function == '<' ? skip_brackets(function) : NULL;
  if (rest != NULL) {
    const char *type = function + 1, *as = memmem(type, (size_t)(rest - type), " as ", 4);
    out = append_bare(bare, out, type, as != NULL ? as : rest - 1, with_templates);
  }
  out = append_bare(bare, out, rest != NULL ? rest : function, strchr(function, '\0'),
                    with_templates);
  *out = '\0';
  drop_compiler_suffix(bare);
  return *bare != '\0' ? bare : strcpy(bare, function);
}

char *name_bare(const char *function) {
  return shorten(function, false);
}

char *name_templated(const char *function) {
  return shorten(function, true);
}

const char *name_tail(const char *name, size_t most) {
  for (const char *scope; strlen(name) > most && (scope = strstr(name, "::")) != NULL;)
    name = scope + strlen("::");
  return name;
}

bool name_is_address(const char *function) {
  const char *plus = strrchr(function, '+'), *number = plus == NULL ? function : plus + 1;
  return starts_with(number, "0x") && number[2 + strspn(number + 2, "0123456789abcdef")] == '\0';
}
