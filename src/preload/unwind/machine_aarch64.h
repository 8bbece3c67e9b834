#ifndef PRELOAD_UNWIND_MACHINE_AARCH64_H
#define PRELOAD_UNWIND_MACHINE_AARCH64_H

#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "src/common/basics.h"

// Registers as DWARF numbers them. libunwind uses the same numbers.
enum { MACHINE_FP = 29, MACHINE_LINK = 30, MACHINE_SP = 31, MACHINE_PC = 32 };
enum { MACHINE_REGISTERS = 33 };

// A bit for each register that a call preserves.
#define MACHINE_PRESERVED UINT64_C(0xbff80000)

enum {
  MACHINE_CODE_SHIFT = 2,  // log2 of the alignment of instructions
  MACHINE_RETURN_SLOT = 0, // how far below the CFA a call puts the return address; 0 if it does not
  MACHINE_LONGEST_CALL = 4,
};

// mov x8, #SYS_rt_sigreturn; svc #0
#define MACHINE_SIGRETURN "\x68\x11\x80\xd2\x01\x00\x00\xd4"

// Here any stub that calls has to save the link register, and so makes a frame record.
#define MACHINE_BARE_RETURN ""

static inline uintptr_t machine_strip_signature(uintptr_t return_address) {
  register uintptr_t x30 __asm__("x30") = return_address;
  __asm__("hint #7" : "+r"(x30)); // xpaclri, which does nothing on CPUs that do not sign
  return x30;
}

// Whether the `size` bytes before `end` end with a call.
static inline bool machine_ends_with_call(const uint8_t *end, size_t size) {
  uint32_t instruction;
  if (size < sizeof instruction || (uintptr_t)end % sizeof instruction != 0)
    return false;
  memcpy(&instruction, end - sizeof instruction, sizeof instruction);
  return (instruction & 0xfc000000) == 0x94000000 || // bl
         (instruction & 0xfefff000) == 0xd63f0000;   // blr, and its authenticating forms
}

// Whether a frame outside any module is worth testing for the signal trampoline, which emulators
// put there. The frame pointer would then be just above the saved context.
static inline bool machine_may_be_signal_frame(uintptr_t sp, uintptr_t fp) {
  return fp - sp >= sizeof(mcontext_t);
}

// Where a signal frame keeps a register, from the trampoline's stack pointer. The stack pointer and
// the program counter follow x30 there, as they do in DWARF's numbering.
static inline size_t machine_signal_slot(unsigned number) {
  return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) + number * sizeof(uintptr_t);
}

// Where the function given to makecontext will return to.
static inline uintptr_t machine_context_return(const ucontext_t *context) {
  return context->uc_mcontext.regs[MACHINE_LINK];
}

// Stores the registers that a call preserves, with the stack pointer and the program counter.
__attribute__((always_inline)) static inline void machine_capture(uintptr_t *registers) {
  register uintptr_t *x0 __asm__("x0") = registers;
  __asm__ volatile("stp x19, x20, [%0, 19*8]\n stp x21, x22, [%0, 21*8]\n"
                   "stp x23, x24, [%0, 23*8]\n stp x25, x26, [%0, 25*8]\n"
                   "stp x27, x28, [%0, 27*8]\n stp x29, x30, [%0, 29*8]\n"
                   "mov x1, sp\n adr x2, .\n stp x1, x2, [%0, 31*8]"
                   :
                   : "r"(x0)
                   : "x1", "x2", "memory");
}

// The body of `void call(void *argument, void (*function)(void *), void *stack_top)`.
#define MACHINE_CALL_ON_STACK                                                                      \
  "stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset 29, -16\n .cfi_offset 30, -8\n" \
  "mov x29, sp\n .cfi_def_cfa_register 29\n"                                                       \
  "mov sp, x2\n blr x1\n mov sp, x29\n"                                                            \
  "ldp x29, x30, [sp], 16\n .cfi_def_cfa sp, 0\n .cfi_restore 29\n .cfi_restore 30\n ret\n"

#endif
