// Finds the perf map and the jitdump of one host, in its own mount namespace.
#ifndef SYMBOLS_JIT_JIT_FILES_H
#define SYMBOLS_JIT_JIT_FILES_H

#include "src/linux/host_files.h"

struct jit_files {
  struct host_identity host;
  uid_t user;
  int process, tmp, working_folder; // the folders stay usable after the host's namespace has gone
  unsigned dump_searches;
};

void jit_files_open(struct jit_files *files, const struct host_identity *host);
void jit_files_close(struct jit_files *files);

// These return a descriptor, or a negative value. They refuse a file that another user owns, and
// one left by an earlier process with the same pid.

// Also refuses the file that is open as `current`, which may be -1.
int jit_files_find_map(struct jit_files *files, int current);
int jit_files_find_dump(struct jit_files *files);

#endif
