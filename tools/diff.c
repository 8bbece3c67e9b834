// heapprof diff: how each call site changed between two recordings or profiles.
#include "src/base/text.h"
#include "src/report/report.h"
#include "tools/input.h"
#include "tools/output.h"

enum { TEXT_SITES = 20 };

static bool print_diff(const struct recording *earlier, const struct recording *later,
                       struct options *flags) {
  if (earlier->is_of_mappings != later->is_of_mappings) {
    say("%s holds mappings and thread stacks, and %s a heap.\nCompare two of the same kind.",
        flags->operands[later->is_of_mappings], flags->operands[earlier->is_of_mappings]);
    return false;
  }
  if (!option_was_given("--by") && comparison_sees_rebuild(earlier, later)) {
    flags->analysis.by = BY_FUNCTION;
    say("the binaries differ, so lines may have moved: comparing by function.");
  }
  struct analysis *before = analysis_new(earlier, &flags->analysis);
  struct analysis *after = analysis_new(later, &flags->analysis);
  bool are_heaps =
      is_no_difference(before, flags->operands[0]) && is_no_difference(after, flags->operands[1]);
  if (are_heaps) {
    struct comparison comparison = comparison_of(before, after);
    (flags->format == FORMAT_JSON ? report_comparison_json
                                  : report_comparison_text)(stdout, &comparison, flags->top);
    free(comparison.sites.items);
  }
  analysis_free(before);
  analysis_free(after);
  return are_heaps && output_flush();
}

static int diff_main(struct options *flags) {
  if (flags->top == 0)
    flags->top = flags->format == FORMAT_JSON ? NO_LIMIT : TEXT_SITES;
  struct progress progress = progress_start();
  flags->analysis.progress = &progress;
  flags->analysis.sums_exits = true;
  struct recording *earlier = read_recording(flags->operands[0], flags);
  struct recording *later = earlier == NULL ? NULL : read_recording(flags->operands[1], flags);
  bool done = later != NULL && print_diff(earlier, later, flags);
  recording_free(earlier);
  recording_free(later);
  return done ? 0 : EXIT_TROUBLE;
}

const struct command diff_command = {
    .name = "diff",
    .bit = FOR_DIFF,
    .main = diff_main,
    .summary = "compare two recordings or profiles",
    .usage = "BEFORE AFTER [options]",
    .about =
        "Lists the change in live bytes of each call site, and marks those that sampling noise "
        "could\n"
        "explain. Each side is a folder that `run` or `collect` wrote, or a pprof heap profile.\n",
    .examples = "  heapprof diff morning.pb.gz evening.pb.gz\n"
                "  heapprof diff --peak before-my-change after-my-change\n",
    .operands = 2,
    .needs = "two folders or profiles, as in: heapprof diff old.pb.gz new.pb.gz",
};
