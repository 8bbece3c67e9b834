#include "src/linux/attach/transfer.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include "src/common/attach_request.h"
#include "src/linux/attach/address_space.h"

bool transfer_may_be_cut(const struct traced_thread *thread) {
  const struct user_regs_struct *registers = &thread->registers;
  long call = (long)registers->orig_rax;
  if (thread->stop != THREAD_INTERRUPTED || (long)registers->rax <= 0)
    return false;
  bool waits_for_all =
      call == SYS_recvfrom && (registers->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
  if (call == SYS_write || call == SYS_sendto || waits_for_all)
    return registers->rax < registers->rdx;
  return call == SYS_writev || call == SYS_sendmsg;
}

// alloc_hooks/finish_transfer.c says what it expects on the stack.
static void send_to_finish(const struct target *target, struct traced_thread *thread) {
  struct address_space space;
  address_space_read(&space, target);
  struct user_regs_struct registers = thread->registers;
  const uint64_t pushed[] = {registers.orig_rax, registers.rip};
  registers.rip = address_space_symbol(&space, FINISH_TRANSFER_FUNCTION);
  registers.rsp -= RED_ZONE + sizeof pushed;
  registers.orig_rax = -1;
  // Go makes its own system calls, on stacks that have no room for ours, and expects short writes.
  const struct remote_module *caller = address_space_module(&space, thread->registers.rip);
  if (registers.rip != 0 && caller != NULL && caller->role == MODULE_LIBC &&
      target_write(target, registers.rsp, pushed, sizeof pushed))
    thread_set_registers(thread, &registers);
  address_space_free(&space);
}

void transfer_release(const struct target *target, struct traced_thread *thread) {
  if (transfer_may_be_cut(thread) && !thread_has_shadow_stack(thread->id))
    send_to_finish(target, thread);
  thread_release(thread);
}
