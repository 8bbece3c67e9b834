// heapprof diff: how each call site changed between two recordings or profiles.
#include "src/base/text.h"
#include "src/report/report.h"
#include "tools/analysis_flags.h"
#include "tools/output.h"

static const char help[] =
    "usage: heapprof diff BEFORE AFTER [options]\n\n"
    "Lists the change in live bytes of each call site, and marks those that sampling noise could\n"
    "explain. Each side is a folder that `run` or `collect` wrote, or a pprof heap profile.\n\n"
    "      --format FORMAT    text or json\n"
    "      --peak             compare the peaks of two folders, instead of their ends\n"
    "      --top N            list at most N sites; 0 for all (text: 20)\n" ANALYSIS_HELP
    "\nExamples:\n"
    "  heapprof diff morning.pb.gz evening.pb.gz\n"
    "  heapprof diff --peak before-my-change after-my-change\n";

enum { TEXT_SITES = 20 };

struct diff_flags {
  struct analysis_options analysis;
  size_t top;
  bool json, grouping_chosen;
};

static struct diff_flags read_arguments(int argc, char **argv) {
  enum { FLAG_FORMAT = FIRST_READER_FLAG, FLAG_PEAK, FLAG_TOP };
  static const char *const formats[] = {"text", "json", NULL};
  static const struct option options[] = {
      {"format", required_argument, NULL, FLAG_FORMAT},
      {"peak", no_argument, NULL, FLAG_PEAK},
      {"top", required_argument, NULL, FLAG_TOP},
      ANALYSIS_OPTIONS,
      {0},
  };
  struct diff_flags flags = {0};
  for (int flag; (flag = next_option(argc, argv, ANALYSIS_LETTERS, options, help)) >= 0;) {
    flags.analysis.at_peak |= flag == FLAG_PEAK;
    flags.grouping_chosen |= flag == FLAG_BY;
    if (flag == FLAG_FORMAT)
      flags.json = choice_argument("--format", optarg, formats) == 1;
    else if (flag == FLAG_TOP)
      flags.top = top_argument(optarg);
    else
      analysis_flags_take(&flags.analysis, flag, optarg);
  }
  if (argc - optind != 2)
    usage_error("diff needs two folders or profiles, as in: heapprof diff old.pb.gz new.pb.gz");
  if (flags.top == 0)
    flags.top = flags.json ? SIZE_MAX : TEXT_SITES;
  return flags;
}

static bool print_diff(const struct recording *earlier, const struct recording *later,
                       struct diff_flags *flags) {
  if (!flags->grouping_chosen && comparison_sees_rebuild(earlier->live, later->live)) {
    flags->analysis.by = BY_FUNCTION;
    say("the binaries differ, so lines may have moved: comparing by function.");
  }
  struct analysis *before = analysis_new(earlier, &flags->analysis);
  struct analysis *after = analysis_new(later, &flags->analysis);
  struct comparison comparison = comparison_of(before, after);
  (flags->json ? report_comparison_json : report_comparison_text)(stdout, &comparison, flags->top);
  free(comparison.sites.items);
  analysis_free(before);
  analysis_free(after);
  return output_flush();
}

int diff_main(int argc, char **argv) {
  struct diff_flags flags = read_arguments(argc, argv);
  struct progress progress = progress_start();
  flags.analysis.progress = &progress;
  struct recording *earlier = read_recording(argv[optind], &flags.analysis);
  struct recording *later =
      earlier == NULL ? NULL : read_recording(argv[optind + 1], &flags.analysis);
  bool done = later != NULL && print_diff(earlier, later, &flags);
  recording_free(earlier);
  recording_free(later);
  free(flags.analysis.fold.wrappers.items);
  return done ? 0 : EXIT_TROUBLE;
}
