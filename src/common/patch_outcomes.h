// Why an allocator that the loader does not bind to the library could not be patched either.
#ifndef COMMON_PATCH_OUTCOMES_H
#define COMMON_PATCH_OUTCOMES_H

#include "include/heapprof_wire.h"

struct patch_obstacle {
  const char *cause, *remedy;
};

// Takes an enum wire_patch_outcome.
static inline struct patch_obstacle patch_obstacle(int64_t outcome) {
  const char *link = "Link the allocator dynamically, or report blocks through heapprof.h.";
  switch (outcome) {
  case WIRE_PATCH_STRIPPED_RUST:
    return (struct patch_obstacle){
        "it is a stripped Rust program",
        "Keep its symbols (strip = \"debuginfo\"), or wrap its allocator with the heapprof crate."};
  case WIRE_PATCH_NO_ENTRIES:
    return (struct patch_obstacle){"its entry points have been inlined",
                                   "Build the allocator without link-time optimization."};
  case WIRE_PATCH_UNKNOWN_CODE:
    return (struct patch_obstacle){"an entry point begins with code that cannot be moved", link};
  case WIRE_PATCH_NOT_WRITABLE:
    return (struct patch_obstacle){"the system forbids changing its code", link};
  case WIRE_PATCH_THREADS_RAN:
    return (struct patch_obstacle){"threads were running before it could be patched",
                                   "Start it without the library, and use `heapprof attach`."};
  default:
    return (struct patch_obstacle){"it is not jemalloc, tcmalloc or mimalloc", link};
  }
}

#endif
