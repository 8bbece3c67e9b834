#include "src/symbols/download.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "src/base/clock.h"
#include "src/base/text.h"

#define QUIET_TIME (2 * SECOND)
#define LONG_FAILURE (10 * SECOND)
#define REST_TIME (600 * SECOND)

// From libdebuginfod, which is loaded only when it is wanted: it brings in some thirty others.
static struct {
  bool tried;
  void *(*begin)(void);
  void (*set_progress)(void *client, int (*progress)(void *client, long done, long total));
  int (*find)(void *client, const char *id, int id_size, char **path);
  void (*end)(void *client);
} library;

static struct {
  const char *binary; // NULL once the user has been told
  uint64_t start;
} current;

static bool load_library(void) {
  if (!library.tried) {
    library.tried = true;
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (handle == NULL) {
      say("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is missing.\n"
          "Install it (Debian: libdebuginfod1) to download debug information.");
      return false;
    }
    library.begin = dlsym(handle, "debuginfod_begin");
    library.set_progress = dlsym(handle, "debuginfod_set_progressfn");
    library.find = dlsym(handle, "debuginfod_find_debuginfo");
    library.end = dlsym(handle, "debuginfod_end");
  }
  return library.begin && library.set_progress && library.find && library.end;
}

static int on_progress(__attribute__((unused)) void *client, __attribute__((unused)) long done,
                       __attribute__((unused)) long total) {
  if (current.binary != NULL && clock_now() - current.start > QUIET_TIME) {
    say("waiting for debuginfod to send the debug information of %s.\n"
        "Unset DEBUGINFOD_URLS to do without it.",
        current.binary);
    current.binary = NULL;
  }
  return 0;
}

int download_debug_file(const struct build_id *id, const char *binary) {
  // A server that does not answer would otherwise cost a whole time-out for each binary.
  static uint64_t resting_until;
  const char *servers = getenv("DEBUGINFOD_URLS");
  if (servers == NULL || servers[strspn(servers, " ")] == '\0' || clock_now() < resting_until)
    return -1;
  void *client = load_library() ? library.begin() : NULL;
  if (client == NULL)
    return -1;
  current.binary = binary;
  current.start = clock_now();
  library.set_progress(client, on_progress);
  int fd = library.find(client, id->text, 0, NULL);
  library.end(client);
  if (fd < 0 && clock_now() - current.start > LONG_FAILURE) {
    resting_until = clock_now() + REST_TIME;
    say("debuginfod did not deliver, and will not be asked again for 10 minutes.\n"
        "Check DEBUGINFOD_URLS if names or lines are missing.");
  }
  return fd;
}
