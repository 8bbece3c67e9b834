// Selects the architecture's part of the OS layer.
#ifndef PRELOAD_OS_ARCH_H
#define PRELOAD_OS_ARCH_H

#if defined(__x86_64__)
#include "src/preload/os/arch_x86_64.h"
#elif defined(__aarch64__)
#include "src/preload/os/arch_aarch64.h"
#else
#error "heapprof supports x86-64 and aarch64"
#endif

#endif
