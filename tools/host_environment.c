#include "tools/host_environment.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/symbols/jit/jit_environment.h"
#include "tools/library_path.h"

static void set(const char *name, const char *value) {
  if (value != NULL)
    setenv(name, value, true);
}

// LD_PRELOAD cannot hold a space or a colon. The search path can hold a space, at least.
static const char *preloadable_name(const char *library) {
  if (strchr(library, ' ') == NULL)
    return library;
  const char *others = getenv("LD_LIBRARY_PATH");
  bool has_others = others != NULL && others[0] != '\0';
  char *path = must_format("%.*s%s%s", (int)(strrchr(library, '/') - library), library,
                           has_others ? ":" : "", has_others ? others : "");
  set("LD_LIBRARY_PATH", path);
  free(path);
  return LIBRARY_NAME;
}

// Ours goes first. A copy from an outer `run` is left out, or each block would count twice.
static void preload(const char *library) {
  const char *before = getenv("LD_PRELOAD");
  char *others = must_copy_text(before != NULL ? before : "");
  char *list = must_copy_text(preloadable_name(library));
  for (char *rest = others; rest != NULL;) {
    const char *entry = strsep(&rest, " :");
    if (entry[0] != '\0' && strcmp(basename(entry), LIBRARY_NAME) != 0) {
      char *longer = must_format("%s:%s", list, entry);
      free(list);
      list = longer;
    }
  }
  set("LD_PRELOAD", list);
  free(list);
  free(others);
}

// AddressSanitizer's runtime ends a program in which it is not the first library, unless told that
// this is meant. The hooks forward to its malloc as to any other.
static void placate_address_sanitizer(void) {
  const char *before = getenv("ASAN_OPTIONS");
  char *options = must_format("verify_asan_link_order=0%s%s", before != NULL ? ":" : "",
                              before != NULL ? before : "");
  set("ASAN_OPTIONS", options);
  free(options);
}

void host_environment_apply(void *context) {
  const struct host_environment *environment = context;
  preload(environment->library);
  placate_address_sanitizer();
  set("HEAPPROF_SOCKET", environment->socket);
  set("HEAPPROF_TOKEN", environment->token);
  set("HEAPPROF_INTERVAL", environment->interval);
  set("HEAPPROF_BITSET", environment->bitset);
  set("HEAPPROF_UNWIND", environment->unwind);
  set("HEAPPROF_TRANSPORT", environment->transport);
  set("HEAPPROF_SEED", environment->seed);
  if (environment->jit)
    jit_enable_in_environment();
}
