// The HEAPPROF_* variables. Safe inside malloc.
#ifndef PRELOAD_TRACKER_SETTINGS_H
#define PRELOAD_TRACKER_SETTINGS_H

#include <sys/un.h>

#include "bitset/bitset.h"
#include "src/preload/unwind/unwind.h"

struct settings {
  struct sockaddr_un socket; // the path is empty if the library is to pass calls through
  uint64_t interval, seed;
  bool has_seed;
  bool confined; // HEAPPROF_TRANSPORT=shm
  bool mappings, python;
  enum bitset_kind bitset;
  enum unwind_mode unwind;
  char token[WIRE_TOKEN_SIZE];
  const char *command,
      *name; // of WIRE_COMMAND_SIZE bytes; NULL to take it from the start-up arguments
};

// A bad value gives one line on stderr, and the default.
void settings_read(struct settings *settings);

// The same from a list of "NAME=value", each ending with NUL, in place of the environment.
void settings_read_list(struct settings *settings, const char *list);

#endif
