// Finds the length of an x86-64 instruction, and what in it depends on its address. It knows the
// general-purpose and SSE instructions that compilers emit, and refuses all others.
#ifndef PRELOAD_PATCH_DECODE_X86_64_H
#define PRELOAD_PATCH_DECODE_X86_64_H

#include "src/common/basics.h"

enum x86_flow {
  X86_GOES_ON,
  X86_PADDING,       // nop or int3
  X86_ENDS,          // ret, ud2, or a jump through a register or memory
  X86_BRANCH,        // conditional, by a distance
  X86_JUMP,          // by a distance
  X86_CALL,          // by a distance
  X86_CALL_INDIRECT, // through a register or memory
};

struct x86_instruction {
  enum x86_flow flow;
  uint8_t length;
  uint8_t condition;   // of a branch
  uint8_t relative_at; // the offset of a 32-bit displacement from rip, or 0
  int32_t distance;    // of that operand, or of the target, from the instruction's end
};

// Returns false for an unknown instruction, or one that is longer than `available`.
bool x86_decode(const uint8_t *code, size_t available, struct x86_instruction *out);

#endif
