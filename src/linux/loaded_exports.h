// The exported names of a library whose file is gone, from the memory of a process that has it.
#ifndef LINUX_LOADED_EXPORTS_H
#define LINUX_LOADED_EXPORTS_H

#include "include/heapprof_wire.h"

// `process` is an open /proc/PID. Returns an ELF file in memory that has only the table of
// exported symbols, or -1 if the module is not there or may not be read.
int loaded_exports_copy(int process, const struct wire_module *module);

#endif
