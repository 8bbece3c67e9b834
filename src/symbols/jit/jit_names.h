// The names that a host's runtime publishes for its generated code, in a perf map or a jitdump.
#ifndef SYMBOLS_JIT_JIT_NAMES_H
#define SYMBOLS_JIT_JIT_NAMES_H

#include "src/base/identity.h"
#include "src/base/worker.h"
#include "src/model/source_line.h"

struct jit_names;

// Has `opener` open the folders that are needed to find the files after the host has died. The
// caller has one reference. The last one to go closes the files and frees the names, on `opener`
// too.
struct jit_names *jit_names_new(struct worker *opener, const struct host_identity *host);
void jit_names_release(struct jit_names *names);

// Lets a new `names` fall back on what `parent` had at the fork. Holds a reference to `parent`.
void jit_names_inherit(struct jit_names *names, struct jit_names *parent);

// The rest is for the resolving thread.

// Reads what has been published since the last call.
void jit_names_poll(struct jit_names *names);

// Polls for the last time, once the host has ended, and closes every descriptor.
void jit_names_finish(struct jit_names *names);

// Names the code that was at `address` at `time` (CLOCK_MONOTONIC). The strings last as long as
// `names`, and the same answer has the same pointers.
bool jit_names_resolve(struct jit_names *names, uint64_t address, uint64_t time,
                       struct source_line *line);

#endif
