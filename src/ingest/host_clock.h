// In a time namespace, a host's CLOCK_MONOTONIC differs from the collector's by a fixed offset.
// Its times are converted as they come in, so nothing later knows of two clocks.
#ifndef INGEST_HOST_CLOCK_H
#define INGEST_HOST_CLOCK_H

#include <sys/types.h>

#include "include/heapprof_wire.h"
#include "src/common/basics.h"

// How far ahead the clock of the host that sent `hello` is. `*latest` remembers the last offset
// that was not 0, for a host that cannot be asked: it has already gone, or is hidden.
int64_t host_clock_offset(pid_t pid, const struct wire_hello *hello, int64_t *latest);

// 0 means "no time", and is not converted.
static inline uint64_t from_host_clock(uint64_t time, int64_t offset) {
  if (time == 0)
    return 0;
  return offset > 0 && time <= (uint64_t)offset ? 1 : time - (uint64_t)offset;
}

// `record` is whole.
void record_convert_time(struct wire_header *record, int64_t offset);

#endif
