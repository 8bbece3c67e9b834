// Turns a snapshot into a profile. For the resolving thread.
#ifndef COLLECTOR_EXPORT_SYMBOLIZE_H
#define COLLECTOR_EXPORT_SYMBOLIZE_H

#include "src/collector/export/snapshot.h"
#include "src/collector/profile/profile.h"

// Starts the comment that a profile has if generated code in it lacks names.
#define COMMENT_UNNAMED_JIT "unnamed generated code: "

struct profile *snapshot_symbolize(const struct snapshot *snapshot);

#endif
