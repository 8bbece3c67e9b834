#include "src/symbols/jit/jit_environment.h"

#include <string.h>

#include "src/base/memory.h"

static bool is_set(const char *name) {
  const char *value = getenv(name);
  return value != NULL && value[0] != '\0';
}

// Ours go first, since the last mention of an option wins.
static void add_option(const char *name, const char *option) {
  const char *own = is_set(name) ? getenv(name) : NULL;
  if (own != NULL && strstr(own, option) != NULL)
    return;
  char *value = own == NULL ? must_copy_text(option) : must_format("%s %s", option, own);
  setenv(name, value, 1);
  free(value);
}

static void set_unless_chosen(const char *name, const char *alternative, const char *value) {
  if (!is_set(name) && !is_set(alternative))
    setenv(name, value, 1);
}

void jit_enable_in_environment(void) {
  // A perf map and not a jitdump, because node buffers its jitdump, and a kill loses the end of
  // that.
  add_option("NODE_OPTIONS", "--perf-basic-prof");
  add_option("NODE_OPTIONS", "--interpreted-frames-native-stack");
  // The unlocking option must come first of all, and an old JVM must not refuse to start.
  add_option("JAVA_TOOL_OPTIONS", "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions "
                                  "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer");
  set_unless_chosen("DOTNET_PerfMapEnabled", "COMPlus_PerfMapEnabled", "1");
  // .NET names only the methods that it compiles itself.
  set_unless_chosen("DOTNET_ReadyToRun", "COMPlus_ReadyToRun", "0");
}
