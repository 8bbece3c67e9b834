// Calls through every kind of frame that a walker meets. Each function ends by calling `leaf`.
#ifndef TESTS_STACKS_CHAIN_H
#define TESTS_STACKS_CHAIN_H

#include <stddef.h>
#include <stdint.h>

typedef void leaf_function(void);

// Keeps a function's frame, and its name, in the stack.
#define FRAME __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

// Frames with and without a frame pointer, alloca, a realigned stack, a frame too large to cache,
// a qsort callback and a signal handler, which runs on the alternate stack if there is one.
void mixed_chain(leaf_function *leaf);

// A frame whose table is all expressions.
void through_expressions(leaf_function *leaf);

// A frame that is found from a register other than SP and FP, which only a full walk follows.
void through_other_register(leaf_function *leaf);

// `count` frames of code made at run time, outside any module, with frame pointers.
void through_generated_code(leaf_function *leaf, unsigned count);

// These keep `data` in the frame-pointer register, and differ in what their tables say.
void with_true_table(leaf_function *leaf, uintptr_t data);
void without_table(leaf_function *leaf, uintptr_t data);
void with_table_claiming_frame_pointer(leaf_function *leaf, uintptr_t data);
void with_table_claiming_huge_frame(leaf_function *leaf, uintptr_t data);
void with_table_loading_through_data(leaf_function *leaf, uintptr_t data);
void with_table_that_loops(leaf_function *leaf, uintptr_t data);

#endif
