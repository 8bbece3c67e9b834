#include "tools/host_environment.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/symbols/jit/jit_environment.h"
#include "tools/library_path.h"

// Ours goes first. A copy from an outer `run` is left out, or each block would count twice.
static void preload(const char *library) {
  const char *before = getenv("LD_PRELOAD");
  char *others = must_copy_text(before != NULL ? before : "");
  char *list = must_copy_text(library);
  for (char *rest = others; rest != NULL;) {
    const char *entry = strsep(&rest, " :");
    if (entry[0] != '\0' && strcmp(basename(entry), LIBRARY_NAME) != 0) {
      char *longer = must_format("%s:%s", list, entry);
      free(list);
      list = longer;
    }
  }
  setenv("LD_PRELOAD", list, true);
  free(list);
  free(others);
}

// AddressSanitizer's runtime ends a program in which it is not the first library, unless told that
// this is meant. The hooks forward to its malloc as to any other.
static void placate_address_sanitizer(void) {
  const char *before = getenv("ASAN_OPTIONS");
  char *options = must_format("verify_asan_link_order=0%s%s", before != NULL ? ":" : "",
                              before != NULL ? before : "");
  setenv("ASAN_OPTIONS", options, true);
  free(options);
}

void host_environment_apply(void *context) {
  const struct host_environment *environment = context;
  preload(environment->library);
  placate_address_sanitizer();
  // GLib before 2.76 pools small blocks, and whoever refills the pool would get the blame.
  setenv("G_SLICE", "always-malloc", false);
  setenv("HEAPPROF_SOCKET", environment->socket, true);
  setenv("HEAPPROF_TOKEN", environment->token, true);
  ARRAY_EACH(setting, environment->settings)
    putenv(*setting);
  if (environment->jit)
    jit_enable_in_environment();
}
