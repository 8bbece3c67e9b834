// Samples CPython's small objects, which it keeps in arenas of its own and so hides from malloc.
#ifndef ALLOC_HOOKS_PYTHON_HOOKS_H
#define ALLOC_HOOKS_PYTHON_HOOKS_H

// Call once the tracker has started. The interpreter may be running, or be loaded only later.
void python_hooks_install(void);

#endif
