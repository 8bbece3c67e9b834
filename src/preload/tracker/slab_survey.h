// Asks jemalloc how full the slab of each sampled block is. A block that is almost alone in its
// slab keeps the whole slab resident. Safe inside malloc unless noted; the caller holds the
// tracker's lock.
#ifndef PRELOAD_TRACKER_SLAB_SURVEY_H
#define PRELOAD_TRACKER_SLAB_SURVEY_H

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

enum { SLAB_BATCH = 32, SLAB_QUERY_DEPTH = 3 };

struct recorder;

typedef int control_by_name(const char *name, size_t *path, size_t *depth);
typedef int control_by_path(const size_t *path, size_t depth, void *out, size_t *out_size, void *in,
                            size_t in_size);

// All zeros does nothing.
struct slab_survey {
  _Atomic(control_by_path *) control;
  size_t query[SLAB_QUERY_DEPTH];
  size_t cursor;       // in the ledger
  size_t owed;         // samples not yet surveyed since the last free
  uint64_t fall;       // roughly how many bytes the small blocks are below their peak
  uint64_t last_batch; // its time
  uint64_t rate_clock; // each batch advances it by a period; none may run while it is in the future
  // Scratch, kept off the host's stack.
  uintptr_t blocks[SLAB_BATCH];
  struct {
    size_t free, regions, bytes;
  } answers[SLAB_BATCH];
  struct {
    struct wire_header header;
    struct wire_slab slabs[SLAB_BATCH];
  } record;
};

// Takes jemalloc's mallctlnametomib and mallctlbymib. Not safe inside malloc; needs no lock.
void slab_survey_start(struct slab_survey *survey, control_by_name *find, control_by_path *control);

// Call after each sampled allocation or free, with the block's size.
void slab_survey_step(struct recorder *recorder, uint64_t size, bool is_free);

#endif
