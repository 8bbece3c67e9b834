// heapprof dump: writes a profile of this moment.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "src/base/text.h"
#include "src/model/pprof.h"
#include "tools/ask.h"
#include "tools/command.h"
#include "tools/output.h"

static void check_options(const struct options *options) {
  if (options->output == NULL)
    usage_error("dump needs a file to write, as in: heapprof dump -o now.pb.gz");
  if (options->analysis.at_peak && options->older_than > 0)
    usage_error("--peak and --older-than cannot be combined: ages at the peak are not kept.");
  if (strcmp(options->output, "-") == 0 && isatty(STDOUT_FILENO))
    usage_error("a profile is binary, and standard output is a terminal. Give -o a file.");
}

static bool save_and_report(const struct options *options, const struct response *response) {
  if (!output_save(options->output, response->file, response->size, options->force))
    return false;
  const json_t *comments = json_object_get(response->reply, "comments");
  for (size_t i = 0; i < json_array_size(comments); i++) {
    const char *comment = json_string_value(json_array_get(comments, i));
    if (comment != NULL && starts_with(comment, COMMENT_WARNING))
      say("%s", comment);
  }
  say("wrote %s: %s live%s.", options->output,
      format_size(json_integer_value(json_object_get(response->reply, "inuse_bytes"))).text,
      options->analysis.at_peak ? " at the peak" : "");
  return true;
}

static int dump_main(struct options *options) {
  check_options(options);
  char *socket = choose_collector(options->socket, options->analysis.pid);
  if (socket == NULL)
    return EXIT_TROUBLE;
  signal(SIGXFSZ, SIG_IGN);
  struct response response =
      ask(socket,
          json_pack("{s:s, s:i, s:b, s:I}", "request", "dump", "pid", options->analysis.pid, "peak",
                    options->analysis.at_peak, "older_than_ns", (json_int_t)options->older_than));
  if (response.problem != NULL)
    say("%s", response.problem);
  bool saved = response.problem == NULL && save_and_report(options, &response);
  response_free(&response);
  free(socket);
  return saved ? 0 : EXIT_TROUBLE;
}

const struct command dump_command = {
    .name = "dump",
    .bit = FOR_DUMP,
    .main = dump_main,
    .summary = "write a profile of this moment",
    .usage = "[options] -o FILE",
    .about =
        "Writes a pprof profile of what a collector's running processes hold at this moment.\n",
    .examples = "  heapprof dump -o now.pb.gz\n"
                "  heapprof dump -p 4242 --older-than 10m -o old.pb.gz\n",
};
