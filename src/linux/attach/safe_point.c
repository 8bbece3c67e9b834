#include "src/linux/attach/safe_point.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "src/common/attach_request.h"
#include "src/linux/attach/transfer.h"

// Our frame takes up to 16 KiB, and dlopen about 7.
enum { STACK_NEEDED = 48 << 10, MOST_FRAMES = 4096 };

// The entry's one call returns within this many bytes of its start.
enum { FINISH_ENTRY_SIZE = 40 };

static int open_mapped_file(const struct target *target, const struct region *first) {
  char *path = must_format("root%s", first->path);
  struct stat status;
  bool is_same = fstatat(target->folder, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
                 status.st_ino == first->inode;
  int fd = is_same ? openat(target->folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  free(path);
  return fd;
}

static int find_elf(Dwfl_Module *module, void **context, __attribute__((unused)) const char *name,
                    Dwarf_Addr start, char **file_name, Elf **elf) {
  const struct address_space *space = *context;
  int fd = open_mapped_file(space->target, &address_space_module(space, start)->first);
  // For a name like this, libdw reads the module from the process's memory.
  return fd >= 0 ? fd
                 : dwfl_linux_proc_find_elf(module, context, "/ (deleted)", start, file_name, elf);
}

static int find_no_debug_file(
    __attribute__((unused)) Dwfl_Module *module, __attribute__((unused)) void **context,
    __attribute__((unused)) const char *name, __attribute__((unused)) Dwarf_Addr start,
    __attribute__((unused)) const char *file_name, __attribute__((unused)) const char *link,
    __attribute__((unused)) GElf_Word checksum, __attribute__((unused)) char **found) {
  return -1;
}

void safe_point_begin(struct safe_point_judge *judge, const struct address_space *space) {
  static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                           .find_debuginfo = find_no_debug_file};
  *judge = (struct safe_point_judge){.space = space, .unwinder = dwfl_begin(&callbacks)};
  judge->finish = address_space_symbol(space, FINISH_CALL_FUNCTION);
  judge->must_be_asleep = space->executable == NULL ||
                          remote_symbol(space->target, space->executable->start, "malloc") != 0;
  if (judge->unwinder == NULL)
    return;
  ARRAY_EACH(module, space->modules) {
    void **context = NULL;
    dwfl_module_info(
        dwfl_report_module(judge->unwinder, module->first.path, module->start, module->end),
        &context, NULL, NULL, NULL, NULL, NULL, NULL);
    if (context != NULL)
      *context = (void *)space;
  }
  dwfl_report_end(judge->unwinder, NULL, NULL);
  if (dwfl_linux_proc_attach(judge->unwinder, space->target->pid, true) != 0)
    safe_point_end(judge);
}

void safe_point_end(struct safe_point_judge *judge) {
  dwfl_end(judge->unwinder);
  judge->unwinder = NULL;
}

// libc sleeps with none of the loader's or malloc's locks held, except to get another lock. Its
// locks use the plain futex wait; conditions, semaphores and joins use the other.
static bool is_idle(const struct user_regs_struct *registers) {
  long call = (long)registers->orig_rax;
  if (!thread_was_asleep(registers) || (long)registers->rax == -RESTART_NO_INTR)
    return false;
  return call != SYS_futex || (registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

// No allocator makes these calls, so their return is as good as a sleep in them.
static bool is_back_from_network(const struct user_regs_struct *registers) {
  static const long calls[] = {SYS_epoll_wait, SYS_epoll_pwait, SYS_poll,     SYS_ppoll,
                               SYS_select,     SYS_pselect6,    SYS_accept,   SYS_accept4,
                               SYS_recvfrom,   SYS_recvmsg,     SYS_recvmmsg, SYS_sendto,
                               SYS_sendmsg};
  for (size_t i = 0; i < COUNT_OF(calls); i++)
    if (calls[i] == (long)registers->orig_rax)
      return true;
  return false;
}

// A coroutine's stack or an alternate one may be small, with other data right below it. A thread's
// own stack has its thread control block (fs_base) at the top.
static bool has_room_on_own_stack(const struct address_space *space,
                                  const struct user_regs_struct *registers) {
  const struct region *stack = address_space_region(space, registers->rsp);
  if (stack == NULL)
    return false;
  uint64_t lowest = registers->rsp - STACK_NEEDED;
  char byte;
  if (strcmp(stack->path, "[stack]") == 0) // reading makes it grow, if it may
    return lowest >= stack->start || (address_space_region(space, lowest) == NULL &&
                                      target_read(space->target, lowest, &byte, 1));
  return lowest >= stack->start && registers->fs_base > registers->rsp &&
         registers->fs_base < stack->end && strcmp(stack->path, "[heap]") != 0 &&
         target_read(space->target, lowest, &byte, 1);
}

// From the leaf outwards, a safe stack is in libc if it is idle, then in the program, and then in
// libc again, where its thread began. The main thread began in the executable's _start.
// Below its wait it may be in our library, but only to finish that call.
enum stage { IN_FINISH, IN_WAIT, IN_PROGRAM, IN_THREAD_START, AT_ENTRY_POINT, UNSAFE };

struct walk {
  const struct address_space *space;
  uint64_t finish;
  enum stage stage;
  size_t depth;
  const struct remote_module *cleared; // the last one found to be harmless
};

static bool is_forbidden(struct walk *walk, const struct remote_module *module) {
  if (module == NULL || module == walk->cleared || module == walk->space->executable ||
      module->role == MODULE_LIBC)
    return false;
  walk->cleared = module;
  // This finds our own library too.
  return module->role == MODULE_LOADER ||
         remote_symbol(walk->space->target, module->start, "malloc") != 0;
}

static int visit_frame(Dwfl_Frame *frame, void *context) {
  struct walk *walk = context;
  Dwarf_Addr pc;
  bool was_interrupted;
  if (!dwfl_frame_pc(frame, &pc, &was_interrupted))
    return DWARF_CB_ABORT;
  const struct remote_module *module = address_space_module(walk->space, pc - !was_interrupted);
  bool in_libc = module != NULL && module->role == MODULE_LIBC;
  if (walk->stage == IN_FINISH)
    walk->stage = module != address_space_module(walk->space, walk->finish) ? UNSAFE
                  : pc - walk->finish < FINISH_ENTRY_SIZE                   ? IN_WAIT
                                                                            : IN_FINISH;
  else if (is_forbidden(walk, module) || (was_interrupted && walk->depth > 0) ||
           walk->stage == AT_ENTRY_POINT)
    walk->stage = UNSAFE;
  else if (walk->stage == IN_THREAD_START && !in_libc)
    walk->stage = module == walk->space->executable ? AT_ENTRY_POINT : UNSAFE;
  else if (walk->stage == IN_PROGRAM && in_libc)
    walk->stage = walk->depth == 0 ? UNSAFE : IN_THREAD_START;
  else if (walk->stage == IN_WAIT && !in_libc)
    walk->stage = IN_PROGRAM;
  return walk->stage == UNSAFE || ++walk->depth == MOST_FRAMES ? DWARF_CB_ABORT : DWARF_CB_OK;
}

// Code outside any module is a runtime's own, or else one of our stubs in the middle of malloc.
static bool may_be_in_stub(const struct address_space *space, uint64_t pc) {
  if (address_space_module(space, pc) != NULL)
    return false;
  const struct region *region = address_space_region(space, pc);
  return region == NULL || region->end - region->start <= 64 << 10;
}

bool safe_point_is_reached(const struct safe_point_judge *judge,
                           const struct traced_thread *thread) {
  const struct user_regs_struct *registers = &thread->registers;
  bool idle = is_idle(registers) || is_back_from_network(registers) || transfer_may_be_cut(thread);
  bool is_running = !thread_was_asleep(registers) && !may_be_in_stub(judge->space, registers->rip);
  if (judge->unwinder == NULL || thread->stop != THREAD_INTERRUPTED ||
      !(idle || (is_running && !judge->must_be_asleep)) ||
      !has_room_on_own_stack(judge->space, registers))
    return false;
  // A walk may end early, in generated code. What it has seen until then decides.
  struct walk walk = {judge->space, judge->finish, .stage = idle ? IN_WAIT : IN_PROGRAM};
  if (idle && judge->finish != 0 &&
      address_space_module(judge->space, registers->rip) ==
          address_space_module(judge->space, judge->finish))
    walk.stage = IN_FINISH;
  dwfl_getthread_frames(judge->unwinder, thread->id, visit_frame, &walk);
  return walk.depth > 0 && walk.stage > IN_WAIT && walk.stage != UNSAFE;
}
