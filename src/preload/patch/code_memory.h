// Memory for stubs, and writing where the process may not. Safe inside malloc.
#ifndef PRELOAD_PATCH_CODE_MEMORY_H
#define PRELOAD_PATCH_CODE_MEMORY_H

#include "src/common/basics.h"

// Maps readable, executable memory within `reach` of all of [start, end). Returns 0 if it cannot.
uintptr_t code_map_near(uintptr_t start, uintptr_t end, size_t size, size_t reach);

// Writes to pages that have, and keep, this `protection`. Other threads may use them meanwhile.
bool code_write(uintptr_t address, const void *bytes, size_t size, int protection);

#endif
