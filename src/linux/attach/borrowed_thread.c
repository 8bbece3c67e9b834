#include "src/linux/attach/borrowed_thread.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "src/base/clock.h"

#define CALL_TIME (5 * SECOND)
#define LOCK_TIME SECOND

enum { SYSCALL_SIZE = 2, DIRECTION_FLAG = 1 << 10, PAGE = 4096 };

// The layout of XSAVE, and what the kernel adds to it in a signal's frame.
enum { LARGEST_STATE = 16 << 10, SOFTWARE_BYTES_AT = 464, FEATURES_AT = 512, SMALLEST_STATE = 576 };
enum { X87_AND_SSE = 3, CPUID_XSAVE = 13, FRAME_HAS_XSTATE_AND_SS = 7, INVALID_STACK_FLAGS = 0x40 };

struct signal_frame {
  uint64_t return_address;
  ucontext_t context;
};

// Calls r12 with r14 and r15, keeps the errno that r13 locates, and leaves the result in r14.
static const char CALLER[] = "\x48\x83\xec\x08" // sub  $8, %rsp
                             "\x41\xff\xd5"     // call *%r13
                             "\x48\x89\xc3"     // mov  %rax, %rbx
                             "\x8b\x28"         // mov  (%rax), %ebp
                             "\x4c\x89\xf7"     // mov  %r14, %rdi
                             "\x4c\x89\xfe"     // mov  %r15, %rsi
                             "\x41\xff\xd4"     // call *%r12
                             "\x89\x2b"         // mov  %ebp, (%rbx)
                             "\x49\x89\xc6"     // mov  %rax, %r14
                             "\x48\x83\xc4\x08" // add  $8, %rsp
                             "\xc3";            // ret

bool libc_places_find(struct libc_places *places, const struct address_space *space) {
  static const uint8_t call_and_return[] = {0x0f, 0x05, 0xc3};
  static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
  static const uint8_t short_sigreturn[] = {0xb8, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
  const struct remote_module *libc = space->libc;
  *places = (struct libc_places){0};
  places->system_call = remote_code_search(space, libc, call_and_return, sizeof call_and_return);
  places->sigreturn = remote_code_search(space, libc, sigreturn, sizeof sigreturn);
  if (places->sigreturn == 0)
    places->sigreturn = remote_code_search(space, libc, short_sigreturn, sizeof short_sigreturn);
  ARRAY_EACH(module, space->modules)
    if (module->role == MODULE_LOADER)
      places->loader_start = module->start, places->loader_size = module->end - module->start;
  places->errno_location = remote_symbol(space->target, libc->start, "__errno_location");
  return places->system_call != 0 && places->sigreturn != 0 && places->errno_location != 0;
}

// sigreturn rejects a state that is larger than the thread may use, so only the parts in use go in.
static uint64_t write_vector_state(const struct borrowed_thread *borrowed, uint64_t top) {
  uint64_t features;
  memcpy(&features, borrowed->vector_state + FEATURES_AT, sizeof features);
  uint32_t size = SMALLEST_STATE, last_magic = FP_XSTATE_MAGIC2, length, offset, unused;
  for (unsigned part = 2; part < 64; part++)
    if ((features >> part & 1) &&
        __get_cpuid_count(CPUID_XSAVE, part, &length, &offset, &unused, &unused))
      size = (uint32_t)max_u64(size, offset + length);
  if (size > borrowed->vector_state_size)
    return 0;
  struct _fpx_sw_bytes description = {.magic1 = FP_XSTATE_MAGIC1,
                                      .extended_size = size + sizeof last_magic,
                                      .xstate_bv = features | X87_AND_SSE,
                                      .xstate_size = size};
  uint64_t address = (top - description.extended_size) & -64ULL;
  const struct target *target = borrowed->target;
  bool written =
      target_write(target, address, borrowed->vector_state, size) &&
      target_write(target, address + SOFTWARE_BYTES_AT, &description, sizeof description) &&
      target_write(target, address + size, &last_magic, sizeof last_magic);
  return written ? address : 0;
}

static mcontext_t as_context(struct user_regs_struct own) {
  if (thread_was_asleep(&own)) { // sigreturn does not restart an interrupted system call
    own.rax = own.orig_rax;
    own.rip -= SYSCALL_SIZE;
  }
  return (mcontext_t){.gregs = {[REG_R8] = own.r8,
                                [REG_R9] = own.r9,
                                [REG_R10] = own.r10,
                                [REG_R11] = own.r11,
                                [REG_R12] = own.r12,
                                [REG_R13] = own.r13,
                                [REG_R14] = own.r14,
                                [REG_R15] = own.r15,
                                [REG_RDI] = own.rdi,
                                [REG_RSI] = own.rsi,
                                [REG_RBP] = own.rbp,
                                [REG_RBX] = own.rbx,
                                [REG_RDX] = own.rdx,
                                [REG_RAX] = own.rax,
                                [REG_RCX] = own.rcx,
                                [REG_RSP] = own.rsp,
                                [REG_RIP] = own.rip,
                                [REG_EFL] = own.eflags,
                                [REG_CSGSFS] = own.cs | own.ss << 48}};
}

static bool write_frame(struct borrowed_thread *borrowed) {
  borrowed->scratch = (borrowed->registers.rsp - RED_ZONE - BORROWED_SCRATCH_SIZE) & -16ULL;
  uint64_t vector_state = write_vector_state(borrowed, borrowed->scratch);
  // With flags that make no sense, sigreturn leaves the alternate stack as it is.
  struct signal_frame frame = {borrowed->libc.sigreturn,
                               {.uc_flags = FRAME_HAS_XSTATE_AND_SS,
                                .uc_stack.ss_flags = INVALID_STACK_FLAGS,
                                .uc_mcontext = as_context(borrowed->registers)}};
  frame.context.uc_mcontext.fpregs = (fpregset_t)vector_state;
  memcpy(&frame.context.uc_sigmask, &borrowed->signal_mask, sizeof borrowed->signal_mask);
  // Aligned as on entry to a function.
  borrowed->frame = ((vector_state - sizeof frame) & -16ULL) - sizeof(uint64_t);
  return vector_state != 0 && target_write(borrowed->target, borrowed->frame, &frame, sizeof frame);
}

// Resumed with these registers, the thread calls sigreturn and so restores its own state.
static struct user_regs_struct parked_registers(const struct borrowed_thread *borrowed) {
  struct user_regs_struct registers = borrowed->registers;
  registers.rip = borrowed->libc.sigreturn;
  registers.rsp = borrowed->frame + sizeof(uint64_t);
  registers.orig_rax = -1;
  registers.eflags &= ~DIRECTION_FLAG;
  return registers;
}

static void set_signal_mask(const struct borrowed_thread *borrowed, uint64_t mask) {
  ptrace(PTRACE_SETSIGMASK, borrowed->thread->id, (void *)sizeof mask, &mask);
}

// Blocks all signals but these. A blocked fault signal kills the process. glibc's setuid waits for
// each thread to handle GLIBC_SETXID, and meanwhile holds a lock that dlopen needs.
static uint64_t mask_for_calls(uint64_t own) {
  enum { GLIBC_SETXID = 33 };
  static const int left_alone[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, GLIBC_SETXID};
  uint64_t mask = UINT64_MAX;
  for (size_t i = 0; i < COUNT_OF(left_alone); i++)
    mask &= ~(UINT64_C(1) << (left_alone[i] - 1));
  return mask | own;
}

static bool go_on(struct traced_thread *thread, enum __ptrace_request how, uint64_t deadline) {
  ptrace(how, thread->id, NULL, (void *)(long)thread->signal);
  return thread_await(thread, deadline);
}

// Stops the thread on its way back to the program, where the kernel restarts a system call if the
// registers ask for that.
static bool interrupt(struct traced_thread *thread) {
  uint64_t deadline = clock_now() + CALL_TIME;
  thread_interrupt(thread);
  bool stopped = thread->stop == THREAD_RUNNING ? thread_await(thread, deadline)
                                                : go_on(thread, PTRACE_CONT, deadline);
  while (stopped && thread->stop == THREAD_AT_SYSTEM_CALL) {
    thread_interrupt(thread); // any stop uses up the request
    stopped = go_on(thread, PTRACE_CONT, deadline);
  }
  return stopped && thread->stop != THREAD_AT_SIGNAL;
}

// Called at the entry to sigreturn, which it turns into a harmless getpid. Skipping the call
// instead would show a seccomp filter an unknown system call number.
static bool park(struct borrowed_thread *borrowed) {
  struct user_regs_struct registers = parked_registers(borrowed);
  registers.orig_rax = SYS_getpid;
  return borrowed->is_parked =
             thread_set_registers(borrowed->thread, &registers) && interrupt(borrowed->thread);
}

struct progress {
  size_t system_calls; // entered or left
  long first_result;
  uint64_t awaited_lock; // the loader's, if the first system call is for that
};

static bool is_back(const struct borrowed_thread *borrowed) {
  const struct user_regs_struct *now = &borrowed->thread->registers;
  return borrowed->thread->stop == THREAD_AT_SYSTEM_CALL && now->orig_rax == SYS_rt_sigreturn &&
         now->rsp == borrowed->frame + sizeof(uint64_t);
}

// A call that is still waiting for its first lock has changed nothing, and can be dropped. The
// lock's holder may be waiting for this very thread.
static bool give_up(struct borrowed_thread *borrowed, const struct progress *progress) {
  struct traced_thread *thread = borrowed->thread;
  if (thread->stop == THREAD_GONE || !interrupt(thread))
    return target_fail(borrowed->target, "it ended, or did not answer.\nCheck that it is running.");
  borrowed->is_parked = progress->system_calls == 1 && progress->awaited_lock != 0 &&
                        thread_was_asleep(&thread->registers) &&
                        thread->registers.rdi == progress->awaited_lock;
  if (borrowed->is_parked)
    return target_fail(borrowed->target, "one of its threads keeps the loader's lock, as in a "
                                         "library's constructor.\nTry again later.");
  set_signal_mask(borrowed,
                  borrowed->signal_mask); // the holder may be waiting for a signal's handler
  return target_fail(borrowed->target, "a call into its C library took too long. The thread "
                                       "returns to its own work by itself.\nTry again later.");
}

// Leaves the registers at the end of the call in `*registers`.
static bool run(struct borrowed_thread *borrowed, struct user_regs_struct *registers,
                struct progress *progress) {
  struct traced_thread *thread = borrowed->thread;
  registers->rsp = borrowed->frame;
  if (!borrowed->is_parked || !thread_set_registers(thread, registers))
    return false;
  borrowed->is_parked = false;
  uint64_t start = clock_now();
  do {
    bool awaits_lock = progress->system_calls == 1 && progress->awaited_lock != 0;
    if (!go_on(thread, PTRACE_SYSCALL, start + (awaits_lock ? LOCK_TIME : CALL_TIME)))
      return give_up(borrowed, progress);
    if (thread->stop != THREAD_AT_SYSTEM_CALL)
      continue;
    if (++progress->system_calls == 1 && thread->registers.orig_rax == SYS_futex &&
        thread->registers.rdi - borrowed->libc.loader_start < borrowed->libc.loader_size)
      progress->awaited_lock = thread->registers.rdi;
    if (progress->system_calls == 2)
      progress->first_result = (long)thread->registers.rax;
  } while (!is_back(borrowed));
  *registers = thread->registers;
  return park(borrowed);
}

static long system_call(struct borrowed_thread *borrowed, long number, const long arguments[6]) {
  struct user_regs_struct registers = parked_registers(borrowed);
  registers.rip = borrowed->libc.system_call;
  registers.rax = number;
  registers.rdi = arguments[0], registers.rsi = arguments[1], registers.rdx = arguments[2];
  registers.r10 = arguments[3], registers.r8 = arguments[4], registers.r9 = arguments[5];
  struct progress progress = {0};
  return run(borrowed, &registers, &progress) ? progress.first_result : -ESRCH;
}

long borrowed_system_call(struct borrowed_thread *borrowed, long number, long a, long b) {
  return system_call(borrowed, number, (long[6]){a, b});
}

bool borrowed_call(struct borrowed_thread *borrowed, uint64_t function, uint64_t a, uint64_t b,
                   uint64_t *result) {
  struct user_regs_struct registers = parked_registers(borrowed);
  registers.rip = borrowed->caller_page;
  registers.r12 = function, registers.r13 = borrowed->libc.errno_location;
  registers.r14 = a, registers.r15 = b;
  bool came_back = run(borrowed, &registers, &(struct progress){0});
  *result = came_back ? registers.r14 : 0;
  return came_back;
}

bool borrowed_begin(struct borrowed_thread *borrowed, struct target *target,
                    struct traced_thread *thread, const struct libc_places *libc) {
  *borrowed = (struct borrowed_thread){target, thread, *libc, thread->registers,
                                       .vector_state = must_alloc(1, LARGEST_STATE)};
  struct iovec state = {borrowed->vector_state, LARGEST_STATE};
  bool saved =
      ptrace(PTRACE_GETREGSET, thread->id, (void *)NT_X86_XSTATE, &state) == 0 &&
      ptrace(PTRACE_GETSIGMASK, thread->id, (void *)sizeof(uint64_t), &borrowed->signal_mask) == 0;
  borrowed->vector_state_size = state.iov_len;
  if (!saved || !write_frame(borrowed))
    return target_fail(target, "the state of its thread cannot be saved.\n" START_IT_PROFILED);
  struct user_regs_struct parked = parked_registers(borrowed);
  borrowed->is_parked = thread_set_registers(thread, &parked);
  set_signal_mask(borrowed, mask_for_calls(borrowed->signal_mask));

  long page =
      system_call(borrowed, SYS_mmap,
                  (long[6]){0, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1});
  borrowed->caller_page = page < 0 ? 0 : (uint64_t)page;
  if (page < 0 || !target_write(target, borrowed->caller_page, CALLER, sizeof CALLER))
    return target_fail(target, "it cannot be given new code: %s.\n" START_IT_PROFILED,
                       strerror(page < 0 ? (int)-page : errno));
  return true;
}

// The registers are restored last: if we are killed before that, the signal frame restores
// everything.
void borrowed_give_back(struct borrowed_thread *borrowed) {
  if (borrowed->caller_page != 0)
    borrowed_system_call(borrowed, SYS_munmap, (long)borrowed->caller_page, PAGE);
  if (borrowed->is_parked) {
    struct iovec state = {borrowed->vector_state, borrowed->vector_state_size};
    if (ptrace(PTRACE_SETREGSET, borrowed->thread->id, (void *)NT_X86_XSTATE, &state) == 0) {
      set_signal_mask(borrowed, borrowed->signal_mask);
      thread_set_registers(borrowed->thread, &borrowed->registers);
    }
  }
  free(borrowed->vector_state);
}
