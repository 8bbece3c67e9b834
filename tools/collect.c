// heapprof collect: a collector for processes that are started with LD_PRELOAD.
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "tools/ask.h"
#include "tools/command.h"
#include "tools/ending.h"
#include "tools/library_path.h"
#include "tools/output.h"
#include "tools/stop_request.h"

static void say_how_to_connect(const struct collector *collector) {
  char *found = library_to_preload(), *library = shell_quote(found != NULL ? found : LIBRARY_NAME);
  char *socket = shell_quote(collector->place.path);
  say("listening; Ctrl-C writes the profiles into %s. Start programs with:\n"
      "LD_PRELOAD=%s HEAPPROF_SOCKET=%s",
      collector->folder.path, library, socket);
  free(socket);
  free(library);
  free(found);
}

static bool collect_until_stopped(struct collector *collector, int signals) {
  struct stop_request stop;
  if (!stop_request_watch(&stop, &collector->loop, signals))
    return false;
  say_how_to_connect(collector);
  while (!stop.made)
    collector_round(collector);
  loop_close(&collector->loop, &stop.signals);
  char *headline = must_format("stopped after %s.",
                               format_duration(clock_now() - collector->heap->start_time).text);
  bool saved = finish_and_summarize(collector, headline, true);
  free(headline);
  return saved;
}

static int collect_main(struct options *options) {
  options_complete_outputs(options, "heapprof");
  output_remove_earlier(options);
  const char **socket = &options->collector.socket;
  if (*socket == NULL && (*socket = socket_from_environment()) == NULL)
    *socket = socket_path_default();

  int signals = stop_signals_block();
  struct collector collector;
  bool succeeded = false;
  if (collector_listen(&collector, &options->collector)) {
    succeeded =
        output_open_folder(options, &collector.folder, "collect", getpid(), EARLIER_SET_ASIDE) &&
        collector_start(&collector, &options->collector) &&
        collect_until_stopped(&collector, signals);
    collector_close(&collector);
  }
  return succeeded ? 0 : EXIT_TROUBLE;
}

const struct command collect_command = {
    .name = "collect",
    .bit = FOR_COLLECT,
    .main = collect_main,
    .summary = "collect from processes started with LD_PRELOAD",
    .usage = "[options]",
    .about =
        "Collects from every process that has libheapprof.so in LD_PRELOAD and this socket in\n"
        "HEAPPROF_SOCKET, whether it starts before or after the collector. On SIGINT or SIGTERM\n"
        "it writes exit.pb.gz and peak.pb.gz. Profiles already in DIR move to DIR/earlier.N.\n",
    .examples = "  heapprof collect --socket /tmp/heap.sock -o out &\n"
                "  LD_PRELOAD=libheapprof.so HEAPPROF_SOCKET=/tmp/heap.sock ./server\n",
};
