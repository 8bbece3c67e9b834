// The open files behind binaries, one for each build. For the thread that opens files.
#ifndef SYMBOLS_IMAGES_H
#define SYMBOLS_IMAGES_H

#include "src/base/map.h"
#include "src/symbols/resolver.h"

// The contents of a binary, which several paths may lead to. Users do not share images: one may
// read debug files that another may not, and a build id can be forged.
struct image {
  size_t references;
  uint64_t hash;
  int fd; // -1 if the file could not be had
  struct stat status;
  const char *problem; // why not, or why `fd` has only the exports
  struct debug_search search;
  struct resolver *resolver; // the resolving thread's, until the last reference goes
};

// Empty once the first two fields are set.
struct image_set {
  char *const *debug_dirs;       // NULL-ended
  struct downloader *downloader; // may be NULL
  struct map images;
};

// Never NULL. Gives the caller a reference.
struct image *image_open(struct image_set *set, const struct host_identity *host,
                         const struct wire_module *module);
void image_release(struct image_set *set, struct image *image);

// Whether it has its file, and nothing has been written there since it was opened.
bool image_is_sound(const struct image *image);

#endif
