#include "tools/ending.h"

#include <stdio.h>
#include <string.h>

#include "src/base/text.h"
#include "src/outputs/blind_spots.h"
#include "src/outputs/symbolize.h"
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

static const char *comment_starting(const struct profile *profile, const char *prefix) {
  ARRAY_EACH(comment, profile->comments)
    if (strncmp(*comment, prefix, strlen(prefix)) == 0)
      return *comment;
  return "";
}

static void print_figures(const struct collector *collector, const struct recording *recording,
                          bool shows_peak) {
  const struct profile *exit = recording->live, *peak = recording->peak;
  const struct heap *heap = collector->heap;
  if (heap->images_seen == 0) {
    say(PROFILE_WARNING "no process connected, so the profiles are empty.\n"
                        "A process needs LD_PRELOAD and HEAPPROF_SOCKET, and must be able to read "
                        "the library.");
    return;
  }
  char *sampling = exit->period == 1
                       ? must_copy_text("every block recorded")
                       : must_format("sampled every %s", format_size(exit->period).text);
  say("%s live at exit, %s at the peak (%s).", format_size(profile_total(exit, INUSE_SPACE)).text,
      format_size(profile_total(peak, INUSE_SPACE)).text, sampling);
  free(sampling);
  if (profile_total(exit, INUSE_SPACE) > profile_total(peak, INUSE_SPACE))
    say("the first figure adds up what each process held at its own end.");
  if (profile_total(peak, INUSE_SPACE) == 0) {
    say("no block was sampled. For so small a heap, sample more often: -i 4k, or -i 1.");
    return;
  }
  say("top call sites %s:", shows_peak ? "at the peak" : "at exit");
  struct analysis *analysis =
      analysis_new(recording, &(struct analysis_options){.at_peak = shows_peak});
  report_summary(stderr, analysis, SITES_SHOWN);
  analysis_free(analysis);
}

static void print_blind_spots(const struct profile *profile, bool suggest_jit) {
  say("%s; %s; %s.", comment_starting(profile, COMMENT_LOST_EVENTS),
      comment_starting(profile, COMMENT_CUT_STACKS), comment_starting(profile, COMMENT_UNFOLLOWED));
  ARRAY_EACH(comment, profile->comments)
    if (profile_comment_is_warning(*comment))
      say("%s", *comment);
  if (suggest_jit && comment_starting(profile, COMMENT_UNNAMED_JIT)[0] != '\0')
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
  const struct profile *exit = recording->live, *peak = recording->peak;
  // A program that tidies up before it exits has its story at the peak.
  bool shows_peak = profile_total(exit, INUSE_SPACE) < profile_total(peak, INUSE_SPACE) / 10;
  print_figures(collector, recording, shows_peak);
  print_blind_spots(shows_peak ? peak : exit, suggest_jit);
  if (saved)
    print_next_step(&collector->folder, shows_peak);
  recording_free(recording);
  return saved;
}
