// Usage: failing_calls SYSTEM_CALL ERRNO start|later
// Makes one system call fail whenever libheapprof.so makes it: from before the library starts, or
// from main. Then it and a child each keep 64 MiB, in enough blocks that every table must grow.
#include <link.h>
#include <string.h>

#include "tests/hosts/filter.h"

enum { COUNT = 1024, SIZE = 64 << 10 };

#define CALL(name)                                                                                 \
  { #name, SYS_##name }

static const struct {
  const char *name;
  unsigned number;
} calls[] = {CALL(mmap),       CALL(munmap),  CALL(madvise), CALL(mprotect),  CALL(socket),
             CALL(socketpair), CALL(connect), CALL(sendmsg), CALL(sendto),    CALL(memfd_create),
             CALL(ftruncate),  CALL(fcntl),   CALL(fstat),   CALL(prlimit64), CALL(getpid),
             CALL(getrandom),  CALL(futex),   CALL(prctl),   CALL(readlinkat)};

static int find_code(struct dl_phdr_info *module, size_t size, void *span) {
  (void)size;
  for (int i = 0; strstr(module->dlpi_name, "libheapprof") != NULL && i < module->dlpi_phnum; i++)
    if (module->dlpi_phdr[i].p_type == PT_LOAD && (module->dlpi_phdr[i].p_flags & PF_X)) {
      ((uint32_t *)span)[0] = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
      ((uint32_t *)span)[1] = module->dlpi_phdr[i].p_memsz;
      return 1;
    }
  return 0;
}

static void fail_if(const char *moment, char **argv) {
  if (strcmp(argv[3], moment) != 0)
    return;
  size_t call = 0;
  while (strcmp(calls[call].name, argv[1]) != 0)
    CHECK(++call < sizeof calls / sizeof calls[0]);
  uint32_t code[2]; // the low half of its address, and its size
  CHECK(dl_iterate_phdr(find_code, code) == 1);
  struct sock_filter rules[] = {
      FILTER_LOAD(nr),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[call].number, 0, 4),
      FILTER_LOAD(instruction_pointer),
      BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, code[0]),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, code[1], 1, 0),
      FILTER_RETURN(SECCOMP_RET_ERRNO | atoi(argv[2])),
      FILTER_RETURN(SECCOMP_RET_ALLOW),
  };
  FILTER_INSTALL(rules);
}

static void before_constructors(int argc, char **argv) {
  CHECK(argc == 4);
  fail_if("start", argv);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(int, char **) = before_constructors;

void *kept[COUNT];

NOINLINE static void keep_blocks(void) {
  errno = 0;
  churn(2000);
  for (int i = 0; i < COUNT; i++) {
    free(kept[i]);
    CHECK((kept[i] = malloc(SIZE)) != NULL && errno == 0);
  }
}

int main(__attribute__((unused)) int argc, char **argv) {
  fail_if("later", argv);
  keep_blocks();
  run_in_child(keep_blocks);
  puts("ok");
}
