#ifndef ALLOC_HOOKS_EXEC_HOOKS_H
#define ALLOC_HOOKS_EXEC_HOOKS_H

// Makes the executable tell the tracker when it calls exec. For the library's constructor.
void exec_hooks_install(void);

#endif
