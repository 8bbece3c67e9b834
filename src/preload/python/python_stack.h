// Merges the calling thread's Python frames into its native stack. Safe inside malloc, from any
// thread, with or without the GIL.
#ifndef PRELOAD_PYTHON_PYTHON_STACK_H
#define PRELOAD_PYTHON_PYTHON_STACK_H

#include "src/preload/ledger/stack_table.h"
#include "src/preload/python/interpreter.h"

// Rewrites `key`, whose frames then lie in `buffer`, or leaves it if the thread runs no Python.
// Frames in `own_code` are left out.
void python_stack_merge(struct stack_key *key, uint64_t *buffer, size_t capacity,
                        struct span own_code);

// `visit` is called before each merge, at a moment when the interpreter cannot be unloaded.
void python_stack_on_sample(void (*visit)(const struct interpreter *python));

// A finalizing interpreter frees the state of threads that still run. No walk begins then, and this
// waits for those that have. Call it before each of the interpreter's frees.
void python_stack_await_walks(void);

#endif
