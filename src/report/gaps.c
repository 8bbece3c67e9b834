#include "src/report/gaps.h"

#include <string.h>

#include "src/common/patch_outcomes.h"

enum { WARNINGS_OF_ONE_KIND = 3, CUT_PERCENT_WORTH_A_WARNING = 10 };

void sentences_free(sentence_list *sentences) {
  ARRAY_EACH(sentence, *sentences)
    free(*sentence);
  free(sentences->items);
}

// The rest of a sentence about the gap's process, or NULL.
static char *about_process(const struct gap *gap) {
  switch (gap->reason) {
  case GAP_DROPPED:
    return must_format("%s, so the collector dropped it. Its heap is left out from then on.",
                       gap->detail);
  case GAP_OUT_OF_DATE:
    return must_format("lost %ld or more events while the collector was not reading, and has not "
                       "caught up. Its figures are out of date, and may show freed blocks.",
                       gap->count);
  case GAP_LOST_EVENTS:
    return must_format("lost %ld events, for lack of memory or because a signal handler "
                       "interrupted the profiler. Its live heap may be wrong by that many samples.",
                       gap->count);
  case GAP_SKIPPED_EVENTS:
    return must_format("lost %ld events while no collector was reading. A replay restored its live "
                       "heap exactly, but its peak and allocation totals may be off.",
                       gap->count);
  case GAP_LOST_CHILDREN:
    return must_format("started %ld processes that could not be followed: they had no free "
                       "descriptor, or a seccomp filter or their root hid the collector.",
                       gap->count);
  case GAP_LOST_AT_EXEC:
    return must_copy_text("ran a program that could not be followed: it is static or setuid, or "
                          "its environment lacks LD_PRELOAD or HEAPPROF_SOCKET.");
  case GAP_OTHER_COLLECTOR:
    return must_copy_text(
        "ran a program whose HEAPPROF_SOCKET leads to another collector, as under "
        "a second `heapprof run`. Its profile is there.");
  case GAP_NEVER_CONNECTED:
    return must_copy_text("never connected: it is static or setuid, its environment lacks "
                          "LD_PRELOAD or this collector's HEAPPROF_SOCKET, or it cannot reach the "
                          "library or the socket.");
  case GAP_OWN_ALLOCATOR:
    return gap->count == 0
               ? NULL
               : must_format("has its allocator linked into the executable (or preloaded first), "
                             "and %s, so its blocks bypass the hooks. %s",
                             patch_obstacle(gap->count - 1).cause,
                             patch_obstacle(gap->count - 1).remedy);
  case GAP_NO_OUTBOX:
    return must_copy_text(
        "has no shared outbox (memfd_create is forbidden, RLIMIT_FSIZE is low, or "
        "it began while the collector was stopped), so events that it lost just "
        "before its end or after closing its socket would go unnoticed.");
  case GAP_EARLIER_BLOCKS:
    return must_copy_text("was already running, so the blocks that it had by then are unknown.");
  case GAP_UNKNOWN_PYTHON:
    return must_format("runs a build of Python (%s) that this heapprof cannot read, so it has "
                       "native frames only. PYTHONMALLOC=malloc shows its small objects.",
                       gap->detail);
  case GAP_PYTHON_OBJECTS:
    return must_copy_text(
        "has replaced Python's allocator, as tracemalloc does, so small objects are missing or "
        "count as mapped memory, and some that it freed may be shown.");
  case GAP_PYTHON_NAMES:
    return must_copy_text("ran more Python functions than can be named. The later ones are "
                          "shown as " UNNAMED_SCRIPT_FRAME ".");
  default:
    return NULL;
  }
}

static char *sentence_for(const struct gap *gap, enum measure shown) {
  if (gap->reason == GAP_NOTED)
    return must_copy_text(gap->detail);
  if (gap->reason == GAP_REFUSED)
    return must_format("%ld connections were refused; the last one %s.", gap->count, gap->detail);
  if (gap->reason == GAP_SHARED_PEAK && shown == AT_PEAK)
    return must_copy_text("this is your share of the peak of all users, which may not be your own "
                          "peak. -p PID gives a process's own.");
  char *rest = *gap->name != '\0' ? about_process(gap) : NULL, *sentence = NULL;
  if (rest != NULL)
    sentence = gap->pid != 0 ? must_format("%s (pid %d) %s", gap->name, gap->pid, rest)
                             : must_format("%s %s", gap->name, rest);
  free(rest);
  return sentence;
}

static void add_warnings(sentence_list *warnings, const struct recording *recording,
                         enum gap_reason reason, enum measure shown) {
  size_t found = 0, most = reason == GAP_NOTED ? SIZE_MAX : WARNINGS_OF_ONE_KIND;
  ARRAY_EACH(gap, recording->gaps) {
    char *sentence = gap->reason == reason ? sentence_for(gap, shown) : NULL;
    if (sentence != NULL && found++ < most)
      ARRAY_ADD(*warnings, sentence);
    else
      free(sentence);
  }
  if (found > most)
    ARRAY_ADD(*warnings, must_format("the like holds for %zu more processes.", found - most));
}

double cut_stacks_percent(const struct recording *recording, enum measure shown) {
  double all = 0, cut = 0;
  ARRAY_EACH(row, recording->rows) {
    double bytes = row_is_heap(row) ? (double)row_amount(recording, row, shown).bytes : 0;
    all += bytes;
    cut += row->cut == CUT_NONE ? 0 : bytes;
  }
  return all <= 0 || cut < 0 || cut > all ? 0 : 100 * cut / all;
}

// An imported profile may have brought its own warning of the same.
static bool has_warning_with(const sentence_list *warnings, const char *words) {
  ARRAY_EACH(warning, *warnings)
    if (strstr(*warning, words) != NULL)
      return true;
  return false;
}

sentence_list gap_warnings(const struct recording *recording, enum measure shown) {
  sentence_list warnings = {0};
  for (enum gap_reason reason = 0; reason < GAP_REASON_COUNT; reason++)
    add_warnings(&warnings, recording, reason, shown);
  double cut = cut_stacks_percent(recording, shown);
  if (cut >= CUT_PERCENT_WORTH_A_WARNING && !has_warning_with(&warnings, "have cut stacks"))
    ARRAY_ADD(warnings, must_format("%.0f%% of the live bytes have cut stacks, so some of their "
                                    "callers are missing. The label `cut` says why.",
                                    cut));
  ARRAY_EACH(module, recording->modules)
    if (*module->problem != '\0')
      ARRAY_ADD(warnings, must_format("%s %s, so names are missing from its frames.", module->path,
                                      module->problem));
  return warnings;
}

size_t unnamed_generated_frames(const struct recording *recording) {
  size_t count = 0;
  ARRAY_EACH(frame, recording->frames)
    count += frame->kind == FRAME_JIT && frame->is_unnamed;
  return count;
}

struct ending_text ending_text(struct ending ending) {
  static const char *const phrases[ENDING_KIND_COUNT] = {
      [ENDING_NONE] = "still running",
      [ENDING_EXITED] = "exited",
      [ENDING_SIGNALLED] = "was killed by SIG",
      [ENDING_OOM_KILLED] = "was killed by the OOM killer",
      [ENDING_REPLACED] = "was replaced by exec",
      [ENDING_DROPPED] = "was dropped by the collector",
      [ENDING_UNKNOWN] = "was killed or called _exit"};
  struct ending_text out;
  const char *signal = sigabbrev_np(ending.code) != NULL ? sigabbrev_np(ending.code) : "RT";
  if (ending.how == ENDING_EXITED && ending.code != CODE_UNKNOWN)
    snprintf(out.text, sizeof out.text, "exited with status %d", ending.code);
  else if (ending.how == ENDING_OOM_KILLED && ending.code == CODE_UNKNOWN)
    snprintf(out.text, sizeof out.text, "was probably killed by the OOM killer");
  else
    snprintf(out.text, sizeof out.text, "%s%s", phrases[ending.how],
             ending.how == ENDING_SIGNALLED ? signal : "");
  return out;
}

sentence_list profile_comments(const struct recording *recording, enum measure shown) {
  sentence_list comments = {0}, warnings = gap_warnings(recording, shown);
  ARRAY_ADD(comments, must_format(COMMENT_LOST_EVENTS "%ld", recording_lost_events(recording)));
  ARRAY_ADD(comments, must_format(COMMENT_CUT_STACKS "%.1f%% of live bytes",
                                  cut_stacks_percent(recording, shown)));
  ARRAY_ADD(comments,
            must_format(COMMENT_UNFOLLOWED "%ld", recording_unfollowed_processes(recording)));
  ARRAY_EACH(warning, warnings)
    ARRAY_ADD(comments, must_format(COMMENT_WARNING "%s", *warning));
  sentences_free(&warnings);
  size_t unnamed = unnamed_generated_frames(recording);
  if (unnamed > 0)
    ARRAY_ADD(comments, must_format(COMMENT_UNNAMED_JIT "%zu addresses", unnamed));
  ARRAY_EACH(process, recording->processes)
    if (process->ending.how == ENDING_OOM_KILLED && shown == AT_EXIT)
      ARRAY_ADD(comments, must_format("%s (pid %d) %s.", process->name, process->pid,
                                      ending_text(process->ending).text));
  ARRAY_EACH(comment, recording->comments)
    ARRAY_ADD(comments, must_copy_text(*comment));
  return comments;
}

void *report_pprof(const struct recording *recording, struct pprof_options options, size_t *size) {
  sentence_list comments = profile_comments(recording, options.inuse);
  options.comments = (const char *const *)comments.items;
  options.comment_count = comments.count;
  void *file = pprof_encode(recording, &options, size);
  sentences_free(&comments);
  return file;
}
