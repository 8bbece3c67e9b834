// Has a borrowed thread load the library, also where the target cannot read our file.
#ifndef LINUX_ATTACH_LOAD_LIBRARY_H
#define LINUX_ATTACH_LOAD_LIBRARY_H

#include "src/linux/attach/borrowed_thread.h"

// Returns the address of ATTACH_FUNCTION, or 0.
uint64_t library_load(struct borrowed_thread *borrowed, const struct address_space *space,
                      const char *path);

#endif
