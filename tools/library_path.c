#include "tools/library_path.h"

#include <string.h>
#include <unistd.h>

#include "src/base/memory.h"
#include "src/base/text.h"
#include "src/linux/host_files.h"

char *library_path(void) {
  static const char *const places[] = {".", "../lib/heapprof", "../lib"};
  char *folder = own_executable_path(), *found = NULL;
  if (folder == NULL)
    folder = must_copy_text("./");
  *strrchr(folder, '/') = '\0';
  for (size_t i = 0; found == NULL && i < COUNT_OF(places); i++) {
    char *path = must_format("%s/%s/" LIBRARY_NAME, folder, places[i]);
    found = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
    free(path);
  }
  if (found == NULL)
    say("cannot find " LIBRARY_NAME " in %s or its ../lib.\n"
        "Keep it beside the command, or run `make`.",
        folder);
  free(folder);
  return found;
}
