// The names that a host's runtime publishes for its generated code, in a perf map or a jitdump.
// The thread that drains events makes and frees these; the one that resolves addresses uses them.
#ifndef SYMBOLS_JIT_JIT_NAMES_H
#define SYMBOLS_JIT_JIT_NAMES_H

#include "src/linux/host_files.h"
#include "src/model/source_line.h"

struct jit_names;

// Takes hold of what it needs to find the files after the host has died, and reads nothing yet.
struct jit_names *jit_names_new(const struct host_identity *host);
void jit_names_free(struct jit_names *names);

// Gives a new `names` those that `parent`, which must outlast it, had when it forked.
void jit_names_inherit(struct jit_names *names, struct jit_names *parent);

// Reads what has been published since the last call.
void jit_names_poll(struct jit_names *names);

// Polls for the last time, once the host has ended, and closes every descriptor.
void jit_names_finish(struct jit_names *names);

// Names the code that was at `address` at `time` (CLOCK_MONOTONIC). The strings last as long as
// `names`, and the same answer has the same pointers.
bool jit_names_resolve(struct jit_names *names, uint64_t address, uint64_t time,
                       struct source_line *line);

#endif
