// A jump to be written over the first instructions of a function. The library plans it. It also
// writes it at start-up; in a running process `heapprof attach` does, with all threads stopped.
#ifndef COMMON_PATCH_H
#define COMMON_PATCH_H

#include "src/common/basics.h"

enum { PATCH_MAX_SIZE = 5, MOST_PATCHES = 192 };

struct patch {
  uint64_t address;
  // Where a thread that is stopped at `address + i` must resume; 0 if no instruction begins there.
  uint64_t moved_to[PATCH_MAX_SIZE];
  uint8_t size;
  bool only_frees; // these are written first and removed last, so that no free goes unseen
  uint8_t original[PATCH_MAX_SIZE], jump[PATCH_MAX_SIZE];
};

#endif
