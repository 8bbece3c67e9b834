#ifndef PRELOAD_UNWIND_MACHINE_X86_64_H
#define PRELOAD_UNWIND_MACHINE_X86_64_H

#include <string.h>
#include <ucontext.h>

#include "src/common/basics.h"

// Registers as DWARF numbers them. libunwind uses the same numbers.
enum { MACHINE_FP = 6, MACHINE_SP = 7, MACHINE_PC = 16, MACHINE_LINK = 16, MACHINE_REGISTERS = 17 };

// A bit for each register that a call preserves.
#define MACHINE_PRESERVED UINT64_C(0xf0c8)

enum {
  MACHINE_CODE_SHIFT = 0,  // log2 of the alignment of instructions
  MACHINE_RETURN_SLOT = 8, // how far below the CFA a call puts the return address; 0 if it does not
  MACHINE_LONGEST_CALL = 7,
};

// mov $SYS_rt_sigreturn, %rax; syscall
#define MACHINE_SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"

// What follows the call in a stub that only aligns the stack: add $8, %rsp; ret
#define MACHINE_BARE_RETURN "\x48\x83\xc4\x08\xc3"

static inline uintptr_t machine_strip_signature(uintptr_t return_address) {
  return return_address;
}

// The length of an indirect call, without prefixes, from the two bytes that follow its opcode.
static inline size_t indirect_call_length(uint8_t modrm, uint8_t sib) {
  unsigned mode = modrm >> 6, base = modrm & 7;
  if (mode == 3)
    return 2;
  size_t length = base == 4 ? 3 : 2;
  if (mode == 0)
    return (base == 4 ? sib & 7 : base) == 5 ? length + 4 : length;
  return mode == 1 ? length + 1 : length + 4;
}

// Whether the `size` bytes before `end` end with a call.
static inline bool machine_ends_with_call(const uint8_t *end, size_t size) {
  if (size >= 5 && end[-5] == 0xe8)
    return true;
  for (size_t length = 2; length <= size && length <= MACHINE_LONGEST_CALL; length++) {
    const uint8_t *call = end - length;
    if (call[0] == 0xff && (call[1] & 0x38) == 0x10 &&
        indirect_call_length(call[1], length > 2 ? call[2] : 0) == length)
      return true;
  }
  return false;
}

// Whether a frame outside any module is worth testing for the signal trampoline. Here the program
// supplies that, so it is always in a module.
static inline bool machine_may_be_signal_frame(uintptr_t sp, uintptr_t fp) {
  (void)sp, (void)fp;
  return false;
}

// Where a signal frame keeps a register, from the trampoline's stack pointer.
static inline size_t machine_signal_slot(unsigned number) {
  static const uint8_t slots[MACHINE_REGISTERS] = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  return offsetof(ucontext_t, uc_mcontext.gregs) + slots[number] * sizeof(greg_t);
}

// Where the function given to makecontext will return to.
static inline uintptr_t machine_context_return(const ucontext_t *context) {
  return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

// Stores the registers that a call preserves, with the stack pointer and the program counter.
__attribute__((always_inline)) static inline void machine_capture(uintptr_t *registers) {
  __asm__ volatile("mov %%rbx, 3*8(%0)\n mov %%rbp, 6*8(%0)\n mov %%rsp, 7*8(%0)\n"
                   "mov %%r12, 12*8(%0)\n mov %%r13, 13*8(%0)\n mov %%r14, 14*8(%0)\n"
                   "mov %%r15, 15*8(%0)\n lea 0(%%rip), %%rax\n mov %%rax, 16*8(%0)"
                   :
                   : "D"(registers)
                   : "rax", "memory");
}

// The body of `void call(void *argument, void (*function)(void *), void *stack_top)`.
#define MACHINE_CALL_ON_STACK                                                                      \
  "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"                                   \
  "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"                                                  \
  "mov %rdx, %rsp\n call *%rsi\n"                                                                  \
  "leave\n .cfi_def_cfa %rsp, 8\n ret\n"

#endif
