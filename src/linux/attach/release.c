#include "src/linux/attach/release.h"

#include "src/base/clock.h"
#include "src/common/attach_request.h"
#include "src/linux/attach/transfer.h"

void release_plan_read(struct release_plan *plan, const struct target *target) {
  address_space_read(&plan->space, target);
  plan->finish = address_space_symbol(&plan->space, FINISH_CALL_FUNCTION);
}

void release_plan_free(struct release_plan *plan) {
  address_space_free(&plan->space);
}

static uint64_t time_waited(const struct traced_thread *thread) {
  return clock_now() - thread->waits_since;
}

// alloc_hooks/finish_call.c says what it expects.
static void send_to_finish(const struct release_plan *plan, struct traced_thread *thread) {
  struct user_regs_struct registers = thread->registers;
  const uint64_t pushed[] = {registers.orig_rax, registers.rip};
  registers.rip = plan->finish;
  registers.rsp -= RED_ZONE + sizeof pushed;
  registers.orig_rax = -1;
  registers.r11 = time_waited(thread);
  if (plan->finish != 0 && !thread_has_shadow_stack(thread->id) &&
      target_write(plan->space.target, registers.rsp, pushed, sizeof pushed))
    thread_set_registers(thread, &registers);
}

// The program's own timespec stays as it is. The one for the rest goes at the far end of the red
// zone: a signal's handler leaves that alone, and the C library's wrappers are too small to reach
// it.
static void shorten_timespec(const struct target *target, const struct traced_thread *thread,
                             unsigned long long *argument) {
  struct timespec time;
  if (*argument == 0 || !target_read(target, *argument, &time, sizeof time) ||
      (uint64_t)time.tv_sec > INT32_MAX)
    return;
  uint64_t whole = (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
  uint64_t left = whole - min_u64(time_waited(thread), whole);
  uint64_t place = thread->registers.rsp - RED_ZONE;
  time = (struct timespec){(time_t)(left / SECOND), (long)(left % SECOND)};
  if (target_write(target, place, &time, sizeof time))
    *argument = place;
}

// The C library's functions do not use an argument's register again after the call.
static void shorten_timeout(const struct target *target, struct traced_thread *thread) {
  struct user_regs_struct registers = thread->registers;
  switch (thread_timeout_of((long)registers.orig_rax)) {
  case TIMEOUT_MILLISECONDS_4TH:
    if ((int)registers.r10 > 0)
      registers.r10 -= min_u64(time_waited(thread) / MILLISECOND, (unsigned)registers.r10);
    break;
  case TIMEOUT_3RD:
    shorten_timespec(target, thread, &registers.rdx);
    break;
  case TIMEOUT_4TH:
    shorten_timespec(target, thread, &registers.r10);
    break;
  case TIMEOUT_5TH:
    shorten_timespec(target, thread, &registers.r8);
    break;
  default:
    return;
  }
  thread_set_registers(thread, &registers);
}

static bool starts_timeout_again(const struct traced_thread *thread) {
  return thread->stop == THREAD_INTERRUPTED && (long)thread->registers.rax == -RESTART_NO_HANDLER &&
         thread_timeout_of((long)thread->registers.orig_rax) > TIMEOUT_OUT_OF_REACH;
}

// Go makes its own system calls, on stacks that have no room for ours, and expects short writes.
// Other code that does may count on its registers.
static bool is_in_libc(const struct release_plan *plan, const struct traced_thread *thread) {
  const struct remote_module *caller = address_space_module(&plan->space, thread->registers.rip);
  return caller != NULL && caller->role == MODULE_LIBC;
}

// The library goes on after a short count only if it finds this mark. Every system call changes
// rcx, so its other calls do not mind.
static void mark_if_finishing(const struct release_plan *plan, struct traced_thread *thread) {
  struct user_regs_struct registers = thread->registers;
  registers.rcx = 0;
  if (plan->finish != 0 && address_space_module(&plan->space, registers.rip) ==
                               address_space_module(&plan->space, plan->finish))
    thread_set_registers(thread, &registers);
}

static void prepare(const struct release_plan *plan, struct traced_thread *thread) {
  bool waits = starts_timeout_again(thread);
  if (!waits)
    mark_if_finishing(plan, thread);
  if (!is_in_libc(plan, thread))
    return;
  if (waits && thread_timeout_of((long)thread->registers.orig_rax) != TIMEOUT_OF_SOCKET)
    shorten_timeout(plan->space.target, thread);
  else if (!waits || !thread_has_signal_waiting(thread->id)) // which must end the wait
    send_to_finish(plan, thread);
}

static bool needs_help(const struct traced_thread *thread) {
  return starts_timeout_again(thread) || transfer_may_be_cut(thread);
}

void release_by_plan(const struct release_plan *plan, struct traced_thread *thread) {
  if (needs_help(thread))
    prepare(plan, thread);
  thread_release(thread);
}

void release_one(const struct target *target, struct traced_thread *thread) {
  if (needs_help(thread)) {
    struct release_plan plan;
    release_plan_read(&plan, target);
    prepare(&plan, thread);
    release_plan_free(&plan);
  }
  thread_release(thread);
}
