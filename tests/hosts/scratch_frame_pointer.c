// Calls malloc from assembly that keeps ordinary data in the frame-pointer
// register, once with unwind tables and once, like generated code, without.
// expect-live: keep_behind_assembly 134217728

#include "tests/hosts/host.h"

// Both return allocate(size), called with `data` in the frame-pointer register.
void *call_with_tables(size_t size, uintptr_t data, void *(*allocate)(size_t));
void *call_without_tables(size_t size, uintptr_t data, void *(*allocate)(size_t));

// clang-format off
#if defined(__x86_64__)
#define SAVE    "push %rbp\n"
#define TABLES  ".cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
#define CALL    "mov %rsi, %rbp\n call *%rdx\n pop %rbp\n ret\n"
#elif defined(__aarch64__)
#define SAVE    "stp x29, x30, [sp, -16]!\n"
#define TABLES  ".cfi_def_cfa_offset 16\n .cfi_offset 29, -16\n" \
                ".cfi_offset 30, -8\n"
#define CALL    "mov x29, x1\n blr x2\n ldp x29, x30, [sp], 16\n ret\n"
#endif
#define FUNCTION(name, body) \
  ".balign 16\n .globl " name "\n .type " name ", %function\n" \
  name ":\n" body ".size " name ", . - " name "\n"

__asm__(".pushsection .text\n"
        FUNCTION("call_with_tables",
                 ".cfi_startproc\n" SAVE TABLES CALL ".cfi_endproc\n")
        FUNCTION("call_without_tables", SAVE CALL)
        ".popsection\n");
// clang-format on

void *kept[BLOCKS];

NOINLINE void keep_behind_assembly(void) {
  for (int i = 0; i < BLOCKS; i++) {
    kept[i] = call_with_tables(BLOCK_SIZE, i, malloc);
    CHECK(kept[i] != NULL);
  }
}

int main(void) {
  void *reserved = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(reserved != MAP_FAILED);
  // List nodes on the stack look much like frame records.
  uintptr_t ring[2] = {(uintptr_t)ring, (uintptr_t)main};
  uintptr_t list[2] = {(uintptr_t)reserved, 42};
  uintptr_t values[] = {0,
                        1,
                        UINTPTR_MAX - 15,
                        (uintptr_t)reserved,
                        (uintptr_t)ring,
                        (uintptr_t)ring + 3,
                        (uintptr_t)list,
                        (uintptr_t)ring + (4 << 20)};

  for (size_t v = 0; v < sizeof values / sizeof values[0]; v++) {
    for (int i = 0; i < 100; i++) {
      free(call_with_tables(100000, values[v], malloc));
      free(call_without_tables(100000, values[v], malloc));
    }
  }
  keep_behind_assembly();
  puts("ok");
  return 0;
}
