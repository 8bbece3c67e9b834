#include "src/analysis/runtimes.h"

#include <ctype.h>
#include <string.h>

#include "src/analysis/patterns.h"

// A runtime that is linked into a program is known by the names of its functions.
static const struct {
  const char *modules[8], *functions[4];
} marks[RUNTIME_COUNT] = {
    [RUNTIME_PYTHON] = {{"python", "python[0-9]*", "platform-python*", "libpython[0-9]*"},
                        {"_Py[A-Z_]*", "Py[A-Z]*_[A-Z]*", "Py_[A-Z]*"}},
    [RUNTIME_V8] = {{"node", "nodejs", "node-[0-9]*", "libnode.so*", "libv8*.so*", "deno"},
                    {"v8::*", "Builtins_*"}},
    [RUNTIME_JVM] = {.modules = {"java", "libjvm.so", "libjava.so", "libjli.so", "libzip.so",
                                 "libnio.so", "libnet.so", "libjimage.so"}},
    [RUNTIME_DOTNET] = {.modules = {"dotnet", "libcoreclr.so", "libclrjit.so", "libclrgc*.so",
                                    "libhostfxr.so", "libhostpolicy.so", "libSystem.*Native*.so"}},
    [RUNTIME_GO] = {.functions = {"runtime.*", "x_cgo_*"}},
    [RUNTIME_RUBY] = {.modules = {"ruby", "ruby[0-9]*", "libruby*"}},
    [RUNTIME_PHP] = {.modules = {"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*"}},
};

static const char *const installed_scripts[] = {"*/lib/python[0-9]*/*",
                                                "*/lib64/python[0-9]*/*",
                                                "*/site-packages/*",
                                                "*/dist-packages/*",
                                                "<frozen *",
                                                "<attrs generated *",
                                                "*/node_modules/*",
                                                "/usr/share/nodejs/*",
                                                "node:*"};

// Java's and .NET's names have no file, so their packages have to tell.
static const char *const installed_functions[] = {"java.*",
                                                  "javax.*",
                                                  "jakarta.*",
                                                  "jdk.*",
                                                  "sun.*",
                                                  "com.sun.*",
                                                  "kotlin.*",
                                                  "kotlinx.*",
                                                  "scala.*",
                                                  "clojure.*",
                                                  "org.apache.*",
                                                  "org.eclipse.*",
                                                  "org.springframework.*",
                                                  "org.hibernate.*",
                                                  "io.netty.*",
                                                  "io.grpc.*",
                                                  "com.google.*",
                                                  "com.fasterxml.*",
                                                  "System.*",
                                                  "Microsoft.*"};

static enum runtime runtime_of_module(const char *module) {
  for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
    if (MATCHES(basename(module), marks[runtime].modules))
      return runtime;
  return RUNTIME_NONE;
}

enum runtime runtime_of_function(const char *function, const char *module) {
  enum runtime found = runtime_of_module(module);
  for (enum runtime runtime = 0; found == RUNTIME_NONE && runtime < RUNTIME_COUNT; runtime++)
    found = MATCHES(function, marks[runtime].functions) ? runtime : RUNTIME_NONE;
  return found;
}

size_t runtime_prefix_length(const char *module) {
  size_t length = 0;
  for (const char *at = module; (at = strchr(at, '/')) != NULL; at++)
    if (strncmp(at, "/bin/", 5) == 0 || strncmp(at, "/lib/", 5) == 0)
      length = (size_t)(at - module) + 1;
  return runtime_of_module(module) == RUNTIME_NONE ? 0 : length;
}

// Takes ":12" off the end of the text before `*end`. Returns the number, or 0.
static int take_last_number(const char *text, const char **end) {
  const char *digits = *end;
  while (digits > text && isdigit((unsigned char)digits[-1]))
    digits--;
  if (digits == *end || *end - digits > 9 || digits == text || digits[-1] != ':')
    return 0;
  *end = digits - 1;
  return (int)strtol(digits, NULL, 10);
}

// What follows the tag in "JS:*keep /srv/app.js:12:3". A sign before the name gives the tier.
static struct generated_name parse_javascript(const char *text) {
  text += *text != '\0' && strchr("~^+*", *text) != NULL;
  text += *text == '\'';
  const char *end = strchr(text, '\0'), *blank = strstr(text, " /");
  blank = blank != NULL ? blank : strrchr(text, ' ');
  if (blank == NULL)
    return (struct generated_name){RUNTIME_V8, .is_glue = true};
  int last = take_last_number(blank, &end), before = take_last_number(blank, &end);
  const char *file = blank + 1 + (strncmp(blank + 1, "file://", 7) == 0 ? 7 : 0);
  struct generated_name name = {RUNTIME_V8, .function = text, .file = file};
  name.function_length = (int)(blank - text);
  name.file_length = end > file ? (int)(end - file) : 0;
  name.line = before != 0 ? before : last;
  if (name.function_length == 0)
    name.function_length = (int)strlen(name.function = "(anonymous)");
  return name;
}

struct generated_name generated_name_parse(const char *name) {
  static const char *const scripts[] = {"JS:*",     "LazyCompile:*", "InterpretedFunction:*",
                                        "Script:*", "Function:*",    "Eval:*"};
  static const char *const v8_glue[] = {"Builtin:*", "BytecodeHandler:*", "Stub:*", "RegExp*:*",
                                        "Handler:*"};
  static const char *const jvm_glue[] = {"Interpreter",       "StubRoutines*", "*[ _][sS]tub",
                                         "I2C/C2I adapters*", "*Blob",         "_*_Java"};
  if (MATCHES(name, scripts))
    return parse_javascript(strchr(name, ':') + 1);
  if (MATCHES(name, v8_glue))
    return (struct generated_name){RUNTIME_V8, .is_glue = true};
  if (MATCHES(name, jvm_glue))
    return (struct generated_name){RUNTIME_JVM, .is_glue = true};
  if (fnmatch("stub<*", name, 0) == 0 || fnmatch("*IL_STUB_*", name, 0) == 0)
    return (struct generated_name){RUNTIME_DOTNET, .is_glue = true};
  // As in "void [App] Shop.Cart::Add(int32)[Tier1]", and "void shop.Cart.add(int)".
  if (fnmatch("*[[]*] *::*(*", name, 0) == 0)
    return (struct generated_name){.runtime = RUNTIME_DOTNET};
  return (struct generated_name){.runtime = fnmatch("* *.*(*)", name, 0) == 0 ? RUNTIME_JVM
                                                                              : RUNTIME_NONE};
}

bool script_is_installed(const char *function, const char *file) {
  // A package's launcher, such as venv/bin/gunicorn, is under all that the package does.
  bool is_launcher = strcmp(function, "<module>") == 0 && strstr(file, "/bin/") != NULL &&
                     strchr(basename(file), '.') == NULL;
  // namedtuple and dataclass compile these from text. So does `python -c`, for the user's own.
  static const char *const generated[] = {"<lambda>", "__create_fn__*", "__init__", "__new__"};
  bool is_generated = strcmp(file, "<string>") == 0 && MATCHES(function, generated);
  return *file == '\0' ? MATCHES(function, installed_functions)
                       : is_launcher || is_generated || MATCHES(file, installed_scripts);
}
