#include "tools/ending.h"

#include <stdio.h>
#include <string.h>

#include "src/report/answer.h"
#include "src/report/report.h"

enum { SITES_SHOWN = 5 };

char *shell_quote(const char *word) {
  static const char plain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,";
  if (word[strspn(word, plain)] == '\0')
    return must_copy_text(word);
  char *quoted = must_alloc(strlen(word) + 1, strlen("'\\''")), *end = stpcpy(quoted, "'");
  for (; *word != '\0'; word++)
    end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
  *end = '\'';
  return quoted;
}

static void print_figures(const struct analysis *analysis) {
  const struct recording *recording = analysis->recording;
  if (recording->processes.count == 0) {
    say(COMMENT_WARNING "no process connected, so the profiles are empty.\n"
                        "A process needs LD_PRELOAD and HEAPPROF_SOCKET, and must be able to read "
                        "the library.");
    return;
  }
  print_answer(stderr, analysis, "heapprof: ", "  ");
  struct phrase sampling = recording->interval == 1
                               ? PHRASE("every block recorded")
                               : PHRASE("sampled every %s", format_size(recording->interval).text);
  const char *end =
      analysis->main != NULL && process_is_running(analysis->main) ? "at the end" : "at exit";
  say("%s live %s, %s at the peak (%s).", format_size(analysis->total[LIVE].bytes).text, end,
      format_size(analysis->total[AT_PEAK].bytes).text, sampling.text);
  if (analysis->left_behind.bytes > 0)
    say("processes that ended earlier left %s behind, in all.",
        format_size(analysis->left_behind.bytes).text);
  if (analysis->total[AT_PEAK].bytes == 0) {
    say("no block was sampled. For so small a heap, sample more often: -i 4k, or -i 1.");
    return;
  }
  say("top call sites %s:", analysis->shown == AT_PEAK ? "at the peak" : end);
  report_table(stderr, analysis, SITES_SHOWN);
}

static void print_gaps(const struct analysis *analysis, bool suggest_jit) {
  const struct recording *recording = analysis->recording;
  say(COMMENT_LOST_EVENTS "%ld; " COMMENT_CUT_STACKS "%.1f%% of live bytes; " COMMENT_UNFOLLOWED
                          "%ld.",
      recording_lost_events(recording),
      cut_stacks_percent(recording, analysis->shown == AT_PEAK ? AT_PEAK : AT_EXIT),
      recording_unfollowed_processes(recording));
  print_warnings(stderr, analysis, "heapprof: " COMMENT_WARNING);
  if (suggest_jit && unnamed_generated_frames(recording) > 0)
    say("some frames are in generated code with no names. `run --jit` asks runtimes for them.");
}

static void print_next_step(const struct output_folder *folder, bool shows_peak) {
  char *path = must_format("%s/%s", folder->path, shows_peak ? PEAK_PROFILE : EXIT_PROFILE);
  char *profile = shell_quote(path), *whole = shell_quote(folder->path);
  say("wrote " EXIT_PROFILE ", " PEAK_PROFILE " and the timeline in %s. Next, one of:\n"
      "heapprof report %s%s\n"
      "heapprof report %s -o report.html\n"
      "go tool pprof -top -lines %s",
      folder->path, whole, shows_peak ? " --peak" : "", whole, profile);
  free(whole);
  free(profile);
  free(path);
}

bool finish_and_summarize(struct collector *collector, const char *headline, bool suggest_jit) {
  struct recording *recording;
  say("%s", headline);
  bool saved = collector_finish(collector, &recording);
  // A program that tidies up before it exits has its story at the peak.
  bool shows_peak =
      recording_total(recording, AT_EXIT).bytes < recording_total(recording, AT_PEAK).bytes / 10;
  struct analysis *analysis =
      analysis_new(recording, &(struct analysis_options){.at_peak = shows_peak});
  print_figures(analysis);
  print_gaps(analysis, suggest_jit);
  analysis_free(analysis);
  if (saved)
    print_next_step(&collector->folder, shows_peak);
  recording_free(recording);
  return saved;
}
