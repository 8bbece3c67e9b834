// The environment that makes a command a host.
#ifndef TOOLS_HOST_ENVIRONMENT_H
#define TOOLS_HOST_ENVIRONMENT_H

#include "src/common/basics.h"

// A setting that is NULL is left as the environment has it.
struct host_environment {
  const char *library, *socket, *token;
  const char *interval, *bitset, *unwind, *transport, *seed;
  bool jit;
};

// Changes this process's environment. `context` is a struct host_environment.
void host_environment_apply(void *context);

#endif
