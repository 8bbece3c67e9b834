// Redirects one module's calls of one function, without exporting anything. Safe inside malloc.
#ifndef PRELOAD_OS_IMPORT_SLOT_H
#define PRELOAD_OS_IMPORT_SLOT_H

#include "src/common/basics.h"

// Swaps `*function` with what the module's `slot` holds. Returns false if that cannot be written.
bool import_slot_exchange(void **slot, void **function);

#endif
