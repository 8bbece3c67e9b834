#include "src/symbols/fault_guard.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct guard {
  sigjmp_buf way_out;
  volatile enum fault fault;
};

static _Thread_local struct guard *volatile current;
static struct sigaction earlier_bus, earlier_segv;

static const char *const allocator_names[] = {"malloc", "calloc", "realloc", "free"};
static struct { uintptr_t start, size; } allocator_code[COUNT_OF(allocator_names)];

static void find_allocator(void) {
  for (size_t i = 0; i < COUNT_OF(allocator_names); i++) {
    void *function = dlsym(RTLD_NEXT, allocator_names[i]);
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1(function, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT) != 0 && symbol != NULL) {
      allocator_code[i].start = (uintptr_t)function;
      allocator_code[i].size = symbol->st_size;
    }
  }
  void *frame;
  backtrace(&frame, 1); // its first call loads the unwinder, which a signal handler cannot do
}

static bool is_inside_allocator(void) {
  void *frames[12];
  for (int depth = backtrace(frames, COUNT_OF(frames)); depth-- > 0;)
    for (size_t i = 0; i < COUNT_OF(allocator_code); i++)
      if ((uintptr_t)frames[depth] - allocator_code[i].start < allocator_code[i].size)
        return true;
  return false;
}

static bool replace_with_zeros(void *address) {
  uintptr_t page_size = getauxval(AT_PAGESZ);
  return mmap((char *)address - (uintptr_t)address % page_size, page_size, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void fault_guard_pass_on(enum fault fault) {
  if (fault > current->fault)
    current->fault = fault;
  if (fault == FAULT_CUT_SHORT)
    siglongjmp(current->way_out, 1);
}

static void on_fault(int number, siginfo_t *info, __attribute__((unused)) void *context) {
  bool sent_by_kill = info->si_code <= 0, is_ours = current != NULL && !sent_by_kill;
  if (is_ours && number == SIGBUS && info->si_code == BUS_ADRERR &&
      replace_with_zeros(info->si_addr)) {
    fault_guard_pass_on(FAULT_READ_ZEROS);
    return;
  }
  if (is_ours && !is_inside_allocator())
    fault_guard_pass_on(FAULT_CUT_SHORT);
  // On return a real fault happens again, and then reaches the earlier handler.
  sigaction(number, number == SIGBUS ? &earlier_bus : &earlier_segv, NULL);
  if (sent_by_kill)
    raise(number);
}

// A fault that the thread blocks ends the process, and a test framework may replace handlers.
static void take_signal(int number, struct sigaction *earlier) {
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER}, old;
  if (sigaction(number, &action, &old) == 0 && old.sa_sigaction != on_fault)
    *earlier = old;
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

enum fault fault_guard_run(void (*work)(void *), void *context) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_allocator);
  take_signal(SIGBUS, &earlier_bus);
  take_signal(SIGSEGV, &earlier_segv);
  struct guard guard = {.fault = FAULT_NONE}, *outer = current;
  if (sigsetjmp(guard.way_out, 0) == 0) {
    current = &guard;
    work(context);
  }
  current = outer;
  return guard.fault;
}
