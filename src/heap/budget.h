// Keeps the rows within their memory by making them coarser. No total changes. In this order, for
// as long as needed:
//
//  1. The idle rows of a stack, which have no live block, lose their block sizes.
//  2. Idle rows lose their stacks, the smallest first.
//  3. Ticks grow longer.
//  4. Only for a process past its own limit: live rows lose their stacks, the smallest first.
#ifndef HEAP_BUDGET_H
#define HEAP_BUDGET_H

#include "src/heap/heap.h"

// For the rows of all running processes. What is live may take more.
#define HISTORY_BUDGET ((size_t)64 << 20)

// None of these may be called while a copy is under way (`heap->pins`).
void budget_check_heap(struct heap *heap);
void budget_check_process(struct process *process);

// Frees the rows of what an ended process only inherited. A shell's children come by the thousand,
// each with a copy of its whole heap.
void budget_trim_ended(struct process *process);

// All that it costs the collector, with the copies that outputs make of its rows.
size_t process_memory(const struct process *process);

// Whether its live samples alone pass the limit, so that no coarsening can help.
bool process_is_over_limit(const struct process *process);

#endif
