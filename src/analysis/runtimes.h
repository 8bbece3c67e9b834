// What is known of the languages' runtimes: which code is theirs, and which was installed with
// them.
#ifndef ANALYSIS_RUNTIMES_H
#define ANALYSIS_RUNTIMES_H

#include "src/model/recording.h"

enum runtime {
  RUNTIME_NONE,
  RUNTIME_PYTHON,
  RUNTIME_V8,
  RUNTIME_JVM,
  RUNTIME_DOTNET,
  RUNTIME_GO,
  RUNTIME_RUBY,
  RUNTIME_PHP,
  RUNTIME_COUNT,
};

// Of a native function, in the module at that path.
enum runtime runtime_of_function(const char *function, const char *module);

// How much of a runtime's path is the folder that it was installed in, as "/opt/jdk/" is of
// "/opt/jdk/lib/server/libjvm.so". 0 for other modules.
size_t runtime_prefix_length(const char *module);

// What the name of generated code tells. The texts are parts of that name.
struct generated_name {
  enum runtime runtime; // RUNTIME_NONE if the name has no known form
  bool is_glue;         // a stub or a builtin
  const char *function, *file;
  int function_length, file_length, line;
};

struct generated_name generated_name_parse(const char *name);

// Whether a script's or a generated function came with the runtime or from a package.
bool script_is_installed(const char *function, const char *file);

#endif
