// Brings libunwind into the host without letting the host notice. It is opened rather than linked,
// because its _Unwind_* functions would otherwise take the place of the C++ runtime's.
#ifndef PRELOAD_UNWIND_LIBUNWIND_LOADER_H
#define PRELOAD_UNWIND_LIBUNWIND_LOADER_H

#include <libunwind.h>

#include "src/common/basics.h"

struct libunwind {
  unw_addr_space_t space;
  __typeof__(unw_init_remote) *init_remote;
  __typeof__(unw_step) *step;
  __typeof__(unw_get_reg) *get_reg;
  __typeof__(unw_flush_cache) *flush_cache;
  int (*search_table)(unw_addr_space_t, unw_word_t pc, unw_dyn_info_t *table, unw_proc_info_t *,
                      int need_unwind_info, void *argument);
};

// Maps the library, if it is installed. Not safe inside malloc.
void libunwind_load(void);

// Safe inside malloc.
bool libunwind_is_loaded(void);

// Initialises the loaded library to reach memory and registers only through `accessors`. Calls
// malloc, and needs a large stack.
bool libunwind_start(struct libunwind *functions, const unw_accessors_t *accessors);

#endif
