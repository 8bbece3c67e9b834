// How `heapprof attach` directs the library in a running process: it stops a thread there with
// ptrace, and makes it call the library's export of this name. A process may have the library of an
// earlier release, so a change to the request or to struct patch needs a new name.
#ifndef COMMON_ATTACH_REQUEST_H
#define COMMON_ATTACH_REQUEST_H

#include "include/heapprof_wire.h"
#include "src/common/patch.h"

#define ATTACH_FUNCTION "heapprof_attach_v1"
#define FINISH_CALL_FUNCTION "heapprof_finish_call_v1"

enum attach_action {
  ATTACH_START,
  ATTACH_CLOSE_FAR_END, // once the collector has taken it
  ATTACH_STOP,
};

enum attach_result {
  ATTACH_DONE,
  ATTACH_HAS_COLLECTOR,
  ATTACH_IS_CONFINED, // by HEAPPROF_TRANSPORT=shm, to the connection that it started with
  ATTACH_CANNOT_PATCH,
  ATTACH_CANNOT_CONNECT,
};

struct attach_request {
  uint32_t action;
  // Each "NAME=value" ends with NUL, and an empty one ends the list. Without HEAPPROF_SOCKET the
  // library connects through a socket pair, which needs no path that both sides can reach.
  char settings[1024];
  char command[WIRE_COMMAND_SIZE];
  char name[WIRE_NAME_SIZE]; // the borrowed thread may have one of its own

  // Filled in by ATTACH_START.
  uint32_t result;
  uint32_t hello_flags;
  int32_t far_end; // of the pair
  uint32_t patch_count;
  uint64_t patches; // the address of an array of struct patch, for `heapprof attach` to write
  // The offset of each thread's sampler from its thread pointer. Zeroing a sampler restarts it with
  // the new settings.
  int32_t sampler_offset;
  uint32_t sampler_size;
};

#endif
