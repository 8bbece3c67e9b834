// Adds and removes a process's samples, and sees to it that a block which several processes of a
// family hold through fork counts once in the figures for all of them.
#ifndef HEAP_HOLDINGS_H
#define HEAP_HOLDINGS_H

#include "src/heap/heap.h"

// Of a block's holders, exactly one running one is CHARGED and exactly one of any kind is KEPT:
// the process that allocated it, for as long as that holds it.
enum sample_role { ROLE_CHARGED = 1, ROLE_KEPT = 2, ROLE_SHARED = 4 };

// Replaces any sample at the same address, whose free must have bypassed the hooks.
// A sample that is `restored` may also be held by relatives.
void holdings_add(struct process *process, struct site *site, const struct wire_alloc *record,
                  bool restored);

void holdings_remove(struct process *process, uint64_t address);
void holdings_release_all(struct process *process);

// For a process that has just ended: its samples leave the running total, and stay kept.
void holdings_freeze(struct process *process);

// Drops an ended process's samples, but for those still needed. Returns true if any of them are
// needed by the family, to keep counting a block that a running relative may yet free.
// Until it `is_settled`, relatives may still be on their way, and only duplicates go; that is for
// a process that shares samples.
bool holdings_thin_out(struct process *process, bool is_settled);

#endif
