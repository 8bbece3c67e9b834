// The processes that descend from this one.
#ifndef LINUX_DESCENDANTS_H
#define LINUX_DESCENDANTS_H

#include <sys/types.h>

#include "src/base/memory.h"

typedef ARRAY(pid_t) pid_list;

struct running_program {
  pid_t pid;
  char name[16];
};

typedef ARRAY(struct running_program) program_list;

bool pid_list_has(const pid_list *list, pid_t pid);

// False if /proc is that of another pid namespace, where the rest would find the wrong processes.
bool proc_has_our_pids(void);

// Adds to `list`.
void children_find(pid_list *list, pid_t parent, const pid_list *except);

// Fills `found` with the descendants that have called exec, passing over the trees of `except`.
void descendants_find(program_list *found, const pid_list *except);

#endif
