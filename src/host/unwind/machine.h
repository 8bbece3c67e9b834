// Selects the walker's knowledge of the architecture: registers, call instructions, signal frames.
#ifndef HOST_UNWIND_MACHINE_H
#define HOST_UNWIND_MACHINE_H

#if defined(__x86_64__)
#include "src/host/unwind/machine_x86_64.h"
#elif defined(__aarch64__)
#include "src/host/unwind/machine_aarch64.h"
#else
#error "heapprof supports x86-64 and aarch64"
#endif

#endif
