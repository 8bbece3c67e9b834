// Frames that compilers do not make.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/stacks/chain.h"

// clang-format off
#if defined(__x86_64__)
#define SAVE          "push %rbp\n"
#define SAVED         ".cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
#define FP            "%rbp"
#define BREG_FP       "0x76"
#define BREG_SP       "0x77"
#define FP_NUMBER     "6"
#define CALL_WITH_DATA "mov %rsi, %rbp\n call *%rdi\n pop %rbp\n ret\n"
#define OTHER_REGISTER \
  "push %rbx\n .cfi_def_cfa_offset 16\n .cfi_offset %rbx, -16\n" \
  "mov %rsp, %rbx\n .cfi_def_cfa_register %rbx\n sub $96, %rsp\n and $-64, %rsp\n" \
  "call *%rdi\n mov %rbx, %rsp\n pop %rbx\n ret\n"
#define GENERATED \
  "push %rbp\n mov %rsp, %rbp\n sub $48, %rsp\n dec %esi\n jz 1f\n call 0b\n jmp 2f\n" \
  "1: call *%rdi\n 2: leave\n ret\n"
#elif defined(__aarch64__)
#define SAVE          "stp x29, x30, [sp, -16]!\n"
#define SAVED         ".cfi_def_cfa_offset 16\n .cfi_offset 29, -16\n .cfi_offset 30, -8\n"
#define FP            "29"
#define BREG_FP       "0x8d"
#define BREG_SP       "0x8f"
#define FP_NUMBER     "29"
#define CALL_WITH_DATA "mov x29, x1\n blr x0\n ldp x29, x30, [sp], 16\n ret\n"
#define OTHER_REGISTER \
  "stp x19, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset 19, -16\n .cfi_offset 30, -8\n" \
  "mov x19, sp\n .cfi_def_cfa_register 19\n sub sp, sp, 96\n" \
  "blr x0\n mov sp, x19\n ldp x19, x30, [sp], 16\n ret\n"
// The record lies below the locals, so it does not give the caller's stack pointer away.
#define GENERATED \
  "stp x29, x30, [sp, -64]!\n mov x29, sp\n subs w1, w1, 1\n b.eq 1f\n bl 0b\n b 2f\n" \
  "1: blr x0\n 2: ldp x29, x30, [sp], 64\n ret\n"
#endif

#define FUNCTION(name, body) \
  ".balign 16\n .globl " name "\n .type " name ", %function\n" name ":\n" body \
  ".size " name ", . - " name "\n"
#define DESCRIBED(name, body) FUNCTION(name, ".cfi_startproc\n" body ".cfi_endproc\n")
#define WITH_TABLE(name, table) DESCRIBED(name, SAVE SAVED table CALL_WITH_DATA)

__asm__(".pushsection .text\n"
        DESCRIBED("through_other_register", OTHER_REGISTER)
        FUNCTION("without_table", SAVE CALL_WITH_DATA)
        WITH_TABLE("with_true_table", "")
        WITH_TABLE("with_table_claiming_frame_pointer", ".cfi_def_cfa_register " FP "\n")
        WITH_TABLE("with_table_claiming_huge_frame", ".cfi_def_cfa_offset 0x40000000\n")
        // CFA = **FP
        WITH_TABLE("with_table_loading_through_data", ".cfi_escape 0x0f, 4, " BREG_FP ", 0, 6, 6\n")
        // CFA = SP + 3 * 2 + (1 << 3) - -2 if 4 >= 2, and FP is at CFA + -16
        WITH_TABLE("through_expressions",
                   ".cfi_escape 0x0f, 21, " BREG_SP ", 0, 0x33, 0x32, 0x1e, 0x22, 0x31, 0x33, 0x24,"
                   "0x22, 0x09, 0xfe, 0x1c, 0x34, 0x32, 0x2a, 0x28, 1, 0, 0x30, 0x96\n"
                   ".cfi_escape 0x10, " FP_NUMBER ", 3, 0x11, 0x70, 0x22\n")
        // DW_OP_skip -3
        WITH_TABLE("with_table_that_loops", ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff\n")
        ".section .rodata\n .balign 16\n"
        "generated_start:\n 0:" GENERATED "generated_end:\n"
        ".popsection\n");
// clang-format on

extern const char generated_start[] __attribute__((visibility("hidden")));
extern const char generated_end[] __attribute__((visibility("hidden")));

// Without a frame record, aarch64 gives no way back from generated code into this frame.
FRAME __attribute__((optimize("no-omit-frame-pointer"))) void
through_generated_code(leaf_function *leaf, unsigned count) {
  size_t size = (uintptr_t)generated_end - (uintptr_t)generated_start;
  char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED)
    abort();
  memcpy(code, generated_start, size);
  __builtin___clear_cache(code, code + size);
  if (mprotect(code, size, PROT_READ | PROT_EXEC) != 0)
    abort();
  ((void (*)(leaf_function *, unsigned))code)(leaf, count);
  munmap(code, size);
}
