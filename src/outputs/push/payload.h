// The profile that one push carries. For the resolving thread.
#ifndef OUTPUTS_PUSH_PAYLOAD_H
#define OUTPUTS_PUSH_PAYLOAD_H

#include "src/outputs/snapshot.h"

// Gzipped pprof of what is live in `snapshot`, and what was allocated since `earlier`, which may be
// NULL. The smallest stacks are merged as far as Pyroscope's default limits demand, and the totals
// stay the same. The caller frees it.
void *payload_encode(const struct snapshot *snapshot, const struct snapshot *earlier, size_t *size);

#endif
