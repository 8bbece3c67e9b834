// Selects the walker's knowledge of the architecture: registers, call instructions, signal frames.
#ifndef PRELOAD_UNWIND_MACHINE_H
#define PRELOAD_UNWIND_MACHINE_H

#if defined(__x86_64__)
#include "src/preload/unwind/machine_x86_64.h"
#elif defined(__aarch64__)
#include "src/preload/unwind/machine_aarch64.h"
#else
#error "heapprof supports x86-64 and aarch64"
#endif

#endif
