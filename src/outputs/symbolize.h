// Turns a snapshot into a profile. For the resolving thread.
#ifndef OUTPUTS_SYMBOLIZE_H
#define OUTPUTS_SYMBOLIZE_H

#include "src/model/profile.h"
#include "src/outputs/snapshot.h"

// Starts the comment that a profile has if generated code in it lacks names.
#define COMMENT_UNNAMED_JIT "unnamed generated code: "

struct profile *snapshot_symbolize(const struct snapshot *snapshot);

#endif
