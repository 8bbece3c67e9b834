#include "src/linux/attach/borrowing.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/common/attach_request.h"
#include "src/linux/attach/release.h"
#include "src/linux/attach/safe_point.h"
#include "src/linux/attach/seccomp_check.h"
#include "src/linux/attach/transfer.h"

#define STOP_TIME (200 * MILLISECOND)
#define LONGEST_PAUSE (20 * MILLISECOND)

struct search {
  struct target *target;
  borrowed_work *work;
  void *context;
  uint64_t deadline, duration;
  uint64_t spares_until; // only the library can finish a transfer, so without it others go first
  struct address_space space;
  struct safe_point_judge judge;
  struct libc_places libc;
  bool found, succeeded;
  size_t asleep, running; // how often a thread was passed over in each state
};

static void lend(struct search *search, struct traced_thread *thread) {
  struct borrowed_thread borrowed;
  search->found = true;
  search->succeeded = borrowed_begin(&borrowed, search->target, thread, &search->libc) &&
                      search->work(&borrowed, &search->space, search->context);
  borrowed_give_back(&borrowed);
}

// Returns whether to go on to the next thread.
static bool try_thread(struct search *search, pid_t id) {
  struct traced_thread thread;
  if (clock_now() < search->spares_until && transfer_is_under_way(id) &&
      address_space_symbol(&search->space, FINISH_CALL_FUNCTION) == 0)
    return true;
  if (thread_has_shadow_stack(id))
    return target_fail(search->target, "it has a shadow stack (CET).\n" START_IT_PROFILED);
  int error = thread_seize(&thread, id);
  if (error != 0)
    return error == ESRCH || strchr("ZX", thread_state(id)) != NULL ||
           target_fail_access(search->target, error);
  uint64_t start = clock_now();
  thread_interrupt(&thread);
  if (!thread_await_interrupt(&thread, start + STOP_TIME))
    return thread.stop == THREAD_GONE;
  if (thread.stop == THREAD_JOB_STOPPED)
    target_fail(search->target, "it is stopped.\nContinue it first: kill -CONT %d",
                search->target->pid);
  else if (safe_point_is_reached(&search->judge, &thread) &&
           seccomp_check_stopped(search->target, &thread))
    lend(search, &thread);
  ++*(thread_was_asleep(&thread.registers) ? &search->asleep : &search->running);
  release_one(search->target, &thread);
  search->duration = clock_now() - start;
  return !search->found && search->target->problem == NULL && clock_now() < search->deadline;
}

// Sleeping threads come first, and of those the later ones, since a server's first is often the
// one that others wait for.
static void *try_each_thread(void *context) {
  struct search *search = context;
  thread_list threads = target_threads(search->target);
  if (threads.count == 0)
    target_fail(search->target, "it has ended.\nStart it with `heapprof run` to see a short life.");
  bool goes_on = true;
  for (const char *state = "SR"; *state != '\0'; state++)
    for (size_t i = threads.count; goes_on && i-- > 0;)
      if (thread_state(threads.items[i]) == *state)
        goes_on = try_thread(search, threads.items[i]);
  free(threads.items);
  return NULL;
}

static void search_once(struct search *search) {
  address_space_read(&search->space, search->target);
  // A process that has only just started may not have libc yet.
  if (search->space.libc != NULL && search->libc.sigreturn == 0 &&
      !libc_places_find(&search->libc, &search->space)) {
    target_fail(search->target, "its C library is of an unknown kind.\n" START_IT_PROFILED);
  } else if (search->space.libc != NULL) {
    safe_point_begin(&search->judge, &search->space);
    trace_on_own_thread(try_each_thread, search);
    safe_point_end(&search->judge);
  } else if (search->space.regions.count == 0) {
    target_fail(search->target, "it has ended.\nStart it with `heapprof run` to see a short life.");
  }
  address_space_free(&search->space);
}

bool borrow_a_thread(struct target *target, uint64_t patience, borrowed_work *work, void *context,
                     uint64_t *duration) {
  struct search search = {target, work, context, .deadline = clock_now() + patience,
                          .spares_until = clock_now() + patience / 4};
  for (uint64_t pause = MILLISECOND / 4; clock_now() < search.deadline; pause += pause / 16) {
    search_once(&search);
    if (search.found || target->problem != NULL) {
      *duration = search.duration;
      return search.succeeded;
    }
    usleep((useconds_t)(min_u64(pause, LONGEST_PAUSE) / 1000));
  }
  if (search.judge.must_be_asleep && search.running > search.asleep)
    return target_fail(target, "its allocator is linked into the executable, so only a thread that "
                               "waits is known to be outside it, and none did.\n"
                               "Try again when it is idle, or start it with `heapprof run`.");
  return target_fail(target,
                     "no thread came to a safe point: each was in the allocator, the loader, a "
                     "signal's handler or a lock, or on a coroutine's stack.\n"
                     "Try again when it is idle, or start it with `heapprof run`.");
}
