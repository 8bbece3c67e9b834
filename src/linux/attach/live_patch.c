#include "src/linux/attach/live_patch.h"

#include <errno.h>
#include <string.h>
#include <sys/ucontext.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/linux/attach/release.h"

// A thread in vfork or waiting for a disk does not stop, and the others must not wait for it.
#define STOP_TIME (100 * MILLISECOND)
#define PAUSE_AFTER_FAILURE (400 * MILLISECOND)

// HANDLER_STACK is how much of each thread's stack is searched for signal frames.
enum { ATTEMPTS = 8, HANDLER_STACK = 64 << 10 };

struct attempt {
  struct live_patch *job;
  ARRAY(struct traced_thread) threads;
  uint64_t first_stop;
  bool done;
};

static bool is_known(const struct attempt *attempt, pid_t id) {
  ARRAY_EACH(thread, attempt->threads)
    if (thread->id == id)
      return true;
  return false;
}

static bool seize_new_threads(struct attempt *attempt) {
  thread_list ids = target_threads(attempt->job->target);
  bool good = true;
  ARRAY_EACH(id, ids) {
    struct traced_thread thread;
    if (is_known(attempt, *id))
      continue;
    int error = thread_seize(&thread, *id);
    // Seizing an exiting thread fails with the same error as seizing one that a debugger traces.
    good &= error == 0 || strchr("ZX", thread_state(*id)) != NULL;
    ARRAY_ADD(attempt->threads, thread);
  }
  free(ids.items);
  return good;
}

// Repeats until no new thread appears, since a running thread may create more.
static bool stop_all(struct attempt *attempt) {
  for (size_t stopped = 0;; stopped = attempt->threads.count) {
    bool good = seize_new_threads(attempt);
    if (attempt->threads.count == stopped)
      return good && stopped > 0;
    if (stopped == 0)
      attempt->first_stop = clock_now();
    struct traced_thread *end = attempt->threads.items + attempt->threads.count;
    for (struct traced_thread *thread = attempt->threads.items + stopped; thread < end; thread++)
      if (thread->stop == THREAD_RUNNING)
        thread_interrupt(thread);
    for (struct traced_thread *thread = attempt->threads.items + stopped; thread < end; thread++)
      if (thread->stop == THREAD_RUNNING)
        good &= thread_await_interrupt(thread, attempt->first_stop + STOP_TIME) ||
                thread->stop == THREAD_GONE;
    if (!good)
      return false;
  }
}

// Where a thread that is stopped at `pc` must resume, or 0 if it can stay.
static uint64_t moved_to(const struct live_patch *job, uint64_t pc) {
  for (const struct patch *patch = job->patches; patch < job->patches + job->count; patch++)
    if (pc - patch->address < patch->size)
      return patch->moved_to[pc - patch->address];
  return 0;
}

// A signal's frame holds the address at which the thread will resume, and two words later the
// selector of 64-bit code. Before them come the frame's flags, which are small, and a null link.
static void move_in_signal_frames(const struct live_patch *job, uint64_t sp) {
  enum { USER_CODE = 0x33, FLAGS_LIMIT = 8 };
  enum { PC_AT = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]) / sizeof(uint64_t) };
  static uint64_t words[HANDLER_STACK / sizeof(uint64_t)];
  sp &= -sizeof *words;
  ssize_t size = pread(job->target->memory, words, sizeof words, (off_t)sp);
  for (ssize_t i = 0; i + PC_AT + 2 < size / (ssize_t)sizeof *words; i++) {
    bool is_frame =
        (uint16_t)words[i + PC_AT + 2] == USER_CODE && words[i] < FLAGS_LIMIT && words[i + 1] == 0;
    uint64_t pc = is_frame ? moved_to(job, words[i + PC_AT]) : 0;
    if (pc != 0)
      target_write(job->target, sp + (uint64_t)(i + PC_AT) * sizeof *words, &pc, sizeof pc);
  }
}

// A stub does the same as the instructions that it stands in for, whether the jump is there or not.
static void move_out_of_patches(const struct live_patch *job, struct traced_thread *thread) {
  struct user_regs_struct registers = thread->registers;
  if ((registers.rip = moved_to(job, registers.rip)) != 0)
    thread_set_registers(thread, &registers);
  move_in_signal_frames(job, registers.rsp);
}

static bool write_some(const struct live_patch *job, bool only_frees) {
  for (const struct patch *patch = job->patches; patch < job->patches + job->count; patch++) {
    uint8_t now[PATCH_MAX_SIZE];
    const uint8_t *from = job->removes ? patch->jump : patch->original;
    const uint8_t *to = job->removes ? patch->original : patch->jump;
    if (patch->only_frees != only_frees)
      continue;
    if (!target_read(job->target, patch->address, now, patch->size))
      return target_fail(job->target, "it has ended, or called exec.\nAttach again.");
    if (memcmp(now, from, patch->size) == 0) {
      if (!target_write(job->target, patch->address, to, patch->size))
        return target_fail(job->target, "its code cannot be written: %s.\n" START_IT_PROFILED,
                           strerror(errno));
    } else if (!job->removes && memcmp(now, to, patch->size) != 0) {
      return target_fail(job->target, "another tool has changed its allocator's code.\n"
                                      "Remove that tool's breakpoints or uprobes first.");
    }
  }
  return true;
}

static void *try_once(void *context) {
  struct attempt *attempt = context;
  struct live_patch *job = attempt->job;
  struct release_plan plan;
  release_plan_read(&plan, job->target);
  if (stop_all(attempt)) {
    ARRAY_EACH(thread, attempt->threads)
      if (!job->removes && thread->stop != THREAD_GONE)
        move_out_of_patches(job, thread);
    attempt->done = write_some(job, !job->removes) && write_some(job, job->removes);
  }
  ARRAY_EACH(thread, attempt->threads)
    release_by_plan(&plan, thread);
  job->stopped_for = clock_now() - attempt->first_stop;
  release_plan_free(&plan);
  return NULL;
}

bool live_patch_apply(struct live_patch *job) {
  char byte;
  for (int i = 0; job->count > 0 && i < ATTEMPTS && job->target->problem == NULL; i++) {
    if (i > 0)
      usleep((useconds_t)(PAUSE_AFTER_FAILURE / 1000 * i / ATTEMPTS));
    if (!target_read(job->target, job->patches[0].address, &byte, 1))
      return target_fail(job->target, "it has ended, or called exec.\nAttach again.");
    struct attempt attempt = {.job = job};
    trace_on_own_thread(try_once, &attempt);
    free(attempt.threads.items);
    if (attempt.done)
      return true;
  }
  return job->count == 0 ||
         target_fail(job->target, "one of its threads does not stop, as while it waits for a disk "
                                  "or a child of vfork.\nTry again later.");
}
