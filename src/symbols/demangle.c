#include "src/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "src/base/memory.h"

// The C++ demangler's stack grows with its input, and its output can grow exponentially.
enum { MAX_MANGLED = 8192, MAX_DEMANGLED = 32768 };

struct output {
  jmp_buf full;
  size_t length;
  char text[MAX_DEMANGLED + 1];
};

bool is_mangled(const char *symbol) {
  return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static void cut_suffixes(char *symbol) {
  static const char *const copies[] = {"cold",       "part",   "isra", "constprop",  "lto_priv",
                                       "localalias", "__uniq", "llvm", "specialized"};
  symbol[strcspn(symbol, "@")] = '\0';
  for (char *dot = strchr(symbol, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
    size_t length = strcspn(dot + 1, ".");
    const char *rest = dot + 1 + length;
    // Dots are common inside Rust's and Go's names: only a number can follow one of these words.
    bool numbered = rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9';
    for (size_t i = 0; dot != symbol && i < COUNT_OF(copies); i++) {
      if (strlen(copies[i]) == length && memcmp(dot + 1, copies[i], length) == 0 &&
          (numbered || rest[0] == '\0')) {
        *dot = '\0';
        return;
      }
    }
  }
}

static void append(const char *text, size_t length, void *context) {
  struct output *output = context;
  if (length > MAX_DEMANGLED - output->length)
    longjmp(output->full, 1); // the demanglers that take a callback hold no memory
  memcpy(output->text + output->length, text, length);
  output->length += length;
}

static bool run_demanglers(const char *symbol, struct output *output) {
  if (setjmp(output->full) != 0)
    return false;
  // Rust's older names are valid C++ names too, so it goes first.
  output->length = 0;
  if (rust_demangle_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, output))
    return true;
  output->length = 0;
  return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append,
                                    output);
}

char *demangle(const char *symbol) {
  char *bare = must_copy_text(symbol);
  cut_suffixes(bare);
  struct output output;
  if (!is_mangled(bare) || strlen(bare) > MAX_MANGLED || !run_demanglers(bare, &output))
    return bare;
  free(bare);
  output.text[output.length] = '\0';
  return must_copy_text(output.text);
}
