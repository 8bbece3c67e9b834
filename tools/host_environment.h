// The environment that makes a command a host.
#ifndef TOOLS_HOST_ENVIRONMENT_H
#define TOOLS_HOST_ENVIRONMENT_H

#include "src/base/memory.h"

struct host_environment {
  const char *library, *socket, *token;
  ARRAY(char *) settings; // "HEAPPROF_NAME=value"; any other is left as the environment has it
  bool jit;
};

// Changes this process's environment. `context` is a struct host_environment.
void host_environment_apply(void *context);

#endif
