#include "tools/library_path.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/memory.h"
#include "src/base/text.h"
#include "src/common/hash.h"
#include "src/ingest/socket_path.h"
#include "src/linux/host_files.h"

// LD_PRELOAD cannot hold a space or a colon, so such a path gets a link. That stays, since a
// descendant may start a program long after we have gone.
static char *link_to(const char *library) {
  char *folder = socket_folder(true), *link = NULL;
  if (folder != NULL) {
    char *own = must_format("%s/library-%016lx", folder, hash_bytes(library, strlen(library)));
    if (mkdir(own, 0711) == 0)
      chmod(own, 0711);
    link = must_format("%s/" LIBRARY_NAME, own);
    free(own);
  }
  if (link == NULL || (symlink(library, link) != 0 && errno != EEXIST)) {
    say("LD_PRELOAD cannot hold the space or colon in %s, and no link to it could be made in "
        "/tmp.\nInstall heapprof under another path.",
        library);
    free(link);
    link = NULL;
  }
  free(folder);
  return link;
}

char *library_to_preload(void) {
  char *path = library_path();
  if (path == NULL || strpbrk(path, " :") == NULL)
    return path;
  char *link = link_to(path);
  free(path);
  return link;
}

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
