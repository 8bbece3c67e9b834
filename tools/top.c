// heapprof top: a live view of a collector's call sites.
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/report/screen.h"
#include "tools/analysis_flags.h"
#include "tools/ask.h"

static const char help[] =
    "usage: heapprof top [options]\n\n"
    "Shows the call sites of a running collector's processes, with the trend and verdict of each\n"
    "and the stack of the selected one. Its keys are on its last line.\n\n"
    "      --socket PATH      ask this collector\n"
    "  -d, --delay DUR        time between updates (1s)\n" ANALYSIS_HELP "\nExample:\n"
    "  heapprof top -p 4242\n";

// However large the heap, the collector spends most of its time on other things.
enum { DELAY_PER_COST = 4 };

struct top_flags {
  struct analysis_options analysis;
  const char *socket;
  uint64_t delay;
};

static struct top_flags read_arguments(int argc, char **argv) {
  enum { FLAG_SOCKET = FIRST_READER_FLAG };
  static const struct option options[] = {
      {"socket", required_argument, NULL, FLAG_SOCKET},
      {"delay", required_argument, NULL, 'd'},
      ANALYSIS_OPTIONS,
      {0},
  };
  struct top_flags flags = {.delay = SECOND};
  for (int flag; (flag = next_option(argc, argv, ANALYSIS_LETTERS "d:", options, help)) >= 0;) {
    if (flag == FLAG_SOCKET)
      flags.socket = optarg;
    else if (flag == 'd')
      flags.delay = max_u64(duration_argument("--delay", optarg), 100 * MILLISECOND);
    else
      analysis_flags_take(&flags.analysis, flag, optarg);
  }
  expect_no_operands(argc, argv);
  return flags;
}

static struct recording *fetch(const char *socket, int pid, char **problem) {
  struct answer answer = ask(socket, json_pack("{s:s, s:i}", "request", "recording", "pid", pid));
  struct recording *recording = NULL;
  char *cause = NULL;
  if (answer.problem != NULL)
    *problem = must_copy_text(answer.problem);
  else if ((recording = recording_decode(answer.file, answer.size, NULL, &cause)) == NULL)
    *problem = must_format("cannot use the collector's answer: %s.", cause);
  free(cause);
  answer_free(&answer);
  return recording;
}

// The last figures stay on view when the collector or the process has gone.
static void watch(struct screen *screen, const char *socket, const struct top_flags *flags) {
  for (uint64_t delay = flags->delay; screen_interact(screen, delay);) {
    uint64_t start = clock_now();
    char *problem = NULL;
    struct recording *recording = fetch(socket, flags->analysis.pid, &problem);
    if (recording != NULL)
      screen_show(screen, recording);
    screen_set_notice(screen, problem);
    free(problem);
    delay = max_u64(flags->delay, min_u64((clock_now() - start) * DELAY_PER_COST, 10 * SECOND));
  }
}

static bool run_top(const char *socket, const struct top_flags *flags) {
  char *problem = NULL;
  struct recording *recording = fetch(socket, flags->analysis.pid, &problem);
  struct screen *screen = recording == NULL ? NULL : screen_open(&flags->analysis);
  if (screen == NULL) {
    say("%s",
        problem != NULL ? problem : "this terminal cannot be used.\nSet TERM, as in TERM=xterm.");
    recording_free(recording);
    free(problem);
    return false;
  }
  screen_show(screen, recording);
  watch(screen, socket, flags);
  screen_close(screen);
  return true;
}

int top_main(int argc, char **argv) {
  struct top_flags flags = read_arguments(argc, argv);
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
    usage_error("top needs a terminal. In a script, use `heapprof dump` and `heapprof report`.");
  char *socket = choose_collector(flags.socket, flags.analysis.pid);
  bool shown = socket != NULL && run_top(socket, &flags);
  free(socket);
  free(flags.analysis.fold.wrappers.items);
  return shown ? 0 : EXIT_TROUBLE;
}
