// Has a stopped thread make calls for us, and then puts it back as it was.
//
// All of its state is first written below its stack, as the frame of a signal. Each call returns
// into sigreturn, where we catch it. So if we are killed, the thread restores itself.
#ifndef LINUX_ATTACH_BORROWED_THREAD_H
#define LINUX_ATTACH_BORROWED_THREAD_H

#include "src/linux/attach/address_space.h"
#include "src/linux/attach/traced_thread.h"

enum { BORROWED_SCRATCH_SIZE = 4096 + 64 };

// Addresses in the target's libc.
struct libc_places {
  uint64_t system_call; // followed by a return
  uint64_t sigreturn, errno_location;
  uint64_t loader_start, loader_size; // its locks are there
};

struct borrowed_thread {
  struct target *target;
  struct traced_thread *thread;
  struct libc_places libc;
  struct user_regs_struct registers; // its own
  uint64_t signal_mask;
  char *vector_state;
  size_t vector_state_size;
  uint64_t scratch; // BORROWED_SCRATCH_SIZE bytes for arguments
  uint64_t frame, caller_page;
  bool is_parked; // between calls; if not, it has been left to restore itself
};

bool libc_places_find(struct libc_places *places, const struct address_space *space);

// `thread` is at a safe point. Whatever this returns, borrowed_give_back must follow.
bool borrowed_begin(struct borrowed_thread *borrowed, struct target *target,
                    struct traced_thread *thread, const struct libc_places *libc);

// Returns the kernel's result, or -ESRCH if the thread could not make the call.
long borrowed_system_call(struct borrowed_thread *borrowed, long number, long a, long b);

// Keeps errno. Returns false if the thread did not come back.
bool borrowed_call(struct borrowed_thread *borrowed, uint64_t function, uint64_t a, uint64_t b,
                   uint64_t *result);

// Leaves the thread stopped, if it is.
void borrowed_give_back(struct borrowed_thread *borrowed);

#endif
