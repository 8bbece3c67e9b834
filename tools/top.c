// heapprof top: a live view of a collector's call sites.
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/model/recording_file.h"
#include "src/report/screen.h"
#include "tools/ask.h"
#include "tools/command.h"

// However large the heap, the collector spends most of its time on other things.
enum { DELAY_PER_COST = 4 };

static struct recording *fetch(const char *socket, int pid, char **problem) {
  struct response response =
      ask(socket, json_pack("{s:s, s:i}", "request", "recording", "pid", pid));
  struct recording *recording = NULL;
  char *cause = NULL;
  if (response.problem != NULL)
    *problem = must_copy_text(response.problem);
  else if ((recording = recording_decode(response.file, response.size, &cause)) == NULL)
    *problem = must_format("cannot use the collector's answer: %s.", cause);
  free(cause);
  response_free(&response);
  return recording;
}

// The last figures stay on view when the collector or the process has gone.
static void watch(struct screen *screen, const char *socket, const struct options *flags) {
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

static bool run_top(const char *socket, const struct options *flags) {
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

static int top_main(struct options *flags) {
  flags->delay = max_u64(flags->delay, 100 * MILLISECOND);
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
    usage_error("top needs a terminal. In a script, use `heapprof dump` and `heapprof report`.");
  char *socket = choose_collector(flags->socket, flags->analysis.pid);
  bool shown = socket != NULL && run_top(socket, flags);
  free(socket);
  return shown ? 0 : EXIT_TROUBLE;
}

const struct command top_command = {
    .name = "top",
    .bit = FOR_TOP,
    .main = top_main,
    .summary = "watch the live heap by call site",
    .usage = "[options]",
    .about = "Shows the call sites of a running collector's processes, with the trend and verdict "
             "of each\n"
             "and the stack of the selected one. Its keys are on its last line.\n",
    .examples = "  heapprof top -p 4242\n",
};
