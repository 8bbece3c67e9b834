// What the kernel gave this process. Safe inside malloc, even before libc has set `environ`.
#ifndef PRELOAD_OS_STARTUP_H
#define PRELOAD_OS_STARTUP_H

#include "src/common/basics.h"

// The stack pointer with which the process began, or 0 if that is not known.
uintptr_t startup_stack(void);

// NULL if the variable is unset or empty, or the program is set-user-ID.
const char *startup_variable(const char *name);

// The arguments, joined by spaces and cut to fit.
void startup_command(char *text, size_t size);

#endif
