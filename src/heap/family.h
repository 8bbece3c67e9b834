// The processes that descend by fork from one exec, and so may hold the same blocks.
#ifndef HEAP_FAMILY_H
#define HEAP_FAMILY_H

#include "src/heap/heap.h"

void family_join(struct process *process, uint64_t family_id);
void family_note_end(struct process *process);
void family_leave(struct process *process);

enum holder_kind { RUNNING_HOLDER, ENDED_HOLDER };

struct holder {
  struct process *process;
  struct sample *sample; // NULL if none was found
};

// Another process that holds the same block, with all of `flags`.
struct holder family_find_holder(struct process *process, const struct sample *sample,
                                 enum holder_kind kind, unsigned flags);

#endif
