// The open files behind binaries, one for each build. For the thread that opens files.
#ifndef SYMBOLS_IMAGES_H
#define SYMBOLS_IMAGES_H

#include "src/base/map.h"
#include "src/symbols/resolver.h"

// The contents of a binary, which several paths may lead to. Each reader has its own: the debug
// files that one may read are not for another, and a build id is only a claim.
struct image {
  size_t references;
  uint64_t hash;
  int fd; // -1 if the file could not be had
  struct stat status;
  const char *problem; // why not
  struct debug_search search;
  struct resolver *resolver; // the resolving thread's, until the last reference goes
};

// Empty once the first two are set.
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
