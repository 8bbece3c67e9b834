#include "src/outputs/blind_spots.h"

#include "src/base/text.h"
#include "src/model/profile.h"

#define UNEXPLAINED_MEMORY_ALLOWED (UINT64_C(64) << 20)

enum { WARNINGS_OF_ONE_KIND = 3, CUT_PERCENT_WORTH_A_WARNING = 10 };

// Each returns the rest of a sentence about the process, which the caller frees, or NULL.
typedef char *finding(const struct process *process, uint64_t successor_deadline);

static char *was_dropped(const struct process *process, __attribute__((unused)) uint64_t deadline) {
  if (process->blind.dropped == NULL)
    return NULL;
  return must_format("%s, so the collector dropped it. Its heap is left out from then on.",
                     process->blind.dropped);
}

static char *lost_events(const struct process *process, __attribute__((unused)) uint64_t deadline) {
  const struct blind_spots *blind = &process->blind;
  if (blind->out_of_date && blind->dropped == NULL && process->state != PROCESS_REPLACED)
    return must_format("lost %lu or more events while the collector was not reading, and has not "
                       "caught up. Its figures are out of date, and may show freed blocks.",
                       max_u64(blind->skipped, 1));
  if (blind->lost > 0)
    return must_format("lost %lu events, for lack of memory or because a signal handler "
                       "interrupted the profiler. Its live heap may be wrong by that many samples.",
                       blind->lost);
  if (blind->skipped > 0)
    return must_format("lost %lu events while no collector was reading. A replay restored its live "
                       "heap exactly, but its peak and allocation totals may be off.",
                       blind->skipped);
  return NULL;
}

static bool lacks_successor(const struct process *process, uint64_t deadline) {
  return process->state == PROCESS_REPLACED && !process->has_successor &&
         process->blind.dropped == NULL && process->end_time <= deadline;
}

static char *was_not_followed(const struct process *process, uint64_t deadline) {
  if (process->blind.unfollowed > 0)
    return must_format("started %lu processes that could not be followed: they had no free "
                       "descriptor, or a seccomp filter or their root hid the collector.",
                       process->blind.unfollowed);
  if (lacks_successor(process, deadline))
    return must_copy_text("ran a program that could not be followed: it is static or setuid, or "
                          "its environment lacks LD_PRELOAD or HEAPPROF_SOCKET.");
  return NULL;
}

// An allocator's smallest chunk, and our own ledger, can be many times the size of a small block.
static uint64_t memory_explained(const struct process *process) {
  enum { PER_BLOCK = 32, PER_SAMPLE = 256 };
  const struct total *held = &process->held;
  uint64_t samples = min_u64(held->most_objects, held->peak_bytes / max_u64(process->interval, 1));
  return 2 * (held->peak_bytes + 8 * process->interval) + PER_BLOCK * held->most_objects +
         PER_SAMPLE * samples;
}

static char *bypasses_hooks(const struct process *process,
                            __attribute__((unused)) uint64_t deadline) {
  if (process->blind.own_allocator)
    return process->forked
               ? NULL
               : must_copy_text("has its allocator linked into the executable (or preloaded "
                                "first), so its blocks bypass the hooks. Link the allocator "
                                "dynamically, or report blocks through heapprof.h.");
  if (process->blind.most_anonymous <= memory_explained(process) + UNEXPLAINED_MEMORY_ALLOWED)
    return NULL;
  return must_format("had %s of anonymous memory, but at most %s passed through malloc. The rest "
                     "is direct mmap, a garbage-collected heap or a built-in allocator: use "
                     "malloc for it (PYTHONMALLOC=malloc), or report it through heapprof.h.",
                     format_size((int64_t)process->blind.most_anonymous).text,
                     format_size((int64_t)process->held.peak_bytes).text);
}

static char *lacks_outbox(const struct process *process,
                          __attribute__((unused)) uint64_t deadline) {
  if (!process->blind.without_outbox)
    return NULL;
  return must_copy_text("could not create its shared outbox (memfd_create is forbidden, or "
                        "RLIMIT_FSIZE is low), so events that it lost just before its end or "
                        "after closing its socket would go unnoticed.");
}

static void mention_the_rest(struct snapshot *snapshot, size_t found) {
  if (found > WARNINGS_OF_ONE_KIND)
    ARRAY_ADD(snapshot->comments,
              must_format(PROFILE_WARNING "the like holds for %zu more processes.",
                          found - WARNINGS_OF_ONE_KIND));
}

static void add_warnings(struct snapshot *snapshot, const struct snapshot_request *request,
                         finding *find, uint64_t deadline) {
  size_t found = 0;
  ARRAY_EACH(item, snapshot->heap->processes) {
    const struct process *process = *item;
    char *text = snapshot_includes(request, process) ? find(process, deadline) : NULL;
    if (text != NULL && found++ < WARNINGS_OF_ONE_KIND)
      ARRAY_ADD(snapshot->comments,
                must_format(PROFILE_WARNING "%s (pid %d) %s", process->name, process->pid, text));
    free(text);
  }
  mention_the_rest(snapshot, found);
}

static void name_absentees(struct snapshot *snapshot) {
  size_t count = snapshot->heap->absentees.count;
  for (size_t i = 0; i < min_u64(count, WARNINGS_OF_ONE_KIND); i++) {
    const struct absentee *absentee = &snapshot->heap->absentees.items[i];
    ARRAY_ADD(snapshot->comments,
              must_format(PROFILE_WARNING
                          "%s (pid %d) never connected: it is static or setuid, its "
                          "environment lacks LD_PRELOAD or HEAPPROF_SOCKET, or it "
                          "cannot reach the library or the socket.",
                          absentee->name, absentee->pid));
  }
  mention_the_rest(snapshot, count);
}

static double cut_percent(const struct snapshot *snapshot) {
  double live = 0, cut = 0;
  ARRAY_EACH(row, snapshot->rows) {
    live += (double)row->live.bytes;
    cut += row->stack->end == WIRE_STACK_WHOLE ? 0 : (double)row->live.bytes;
  }
  return live == 0 ? 0 : 100 * cut / live;
}

void blind_spots_describe(struct snapshot *snapshot, const struct snapshot_request *request,
                          uint64_t now) {
  const struct heap *heap = snapshot->heap;
  uint64_t deadline = request->is_final ? now : now - SUCCESSOR_WAIT;
  bool is_of_all = request->only == NULL && !request->restricted;
  uint64_t refused = is_of_all ? heap->refused : 0;
  bool hides_some = false;
  uint64_t lost = 0, unfollowed = refused + (is_of_all ? heap->absentees.count : 0);
  ARRAY_EACH(item, heap->processes) {
    const struct process *process = *item;
    hides_some |= request->restricted && request->owner != process->owner;
    if (!snapshot_includes(request, process))
      continue;
    const struct blind_spots *blind = &process->blind;
    bool is_behind = blind->out_of_date && process->state != PROCESS_REPLACED;
    lost += max_u64(blind->skipped + blind->lost, is_behind);
    unfollowed += blind->unfollowed + lacks_successor(process, deadline) + (blind->dropped != NULL);
  }
  double cut = cut_percent(snapshot);
  ARRAY_ADD(snapshot->comments, must_format(COMMENT_LOST_EVENTS "%lu", lost));
  ARRAY_ADD(snapshot->comments, must_format(COMMENT_CUT_STACKS "%.1f%% of live bytes", cut));
  ARRAY_ADD(snapshot->comments, must_format(COMMENT_UNFOLLOWED "%lu", unfollowed));

  static finding *const findings[] = {was_dropped, lost_events, was_not_followed, bypasses_hooks,
                                      lacks_outbox};
  for (size_t i = 0; i < COUNT_OF(findings); i++)
    add_warnings(snapshot, request, findings[i], deadline);
  if (is_of_all)
    name_absentees(snapshot);
  if (hides_some && request->only == NULL && request->view == VIEW_PEAK)
    ARRAY_ADD(snapshot->comments,
              must_copy_text(PROFILE_WARNING
                             "this is your share of the peak of all users, which "
                             "may not be your own peak. -p PID gives a process's own."));
  if (refused > 0)
    ARRAY_ADD(snapshot->comments,
              must_format(PROFILE_WARNING "%lu connections were refused; the last one %s.", refused,
                          heap->refusal));
  if (cut >= CUT_PERCENT_WORTH_A_WARNING)
    ARRAY_ADD(snapshot->comments,
              must_format(PROFILE_WARNING
                          "%.0f%% of the live bytes have cut stacks, so their outer "
                          "callers are missing. The label `cut` says why.",
                          cut));
}
