// heapprof dump: writes a profile of this moment.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "src/base/text.h"
#include "src/model/profile.h"
#include "tools/ask.h"
#include "tools/command.h"
#include "tools/output.h"

static const char help[] =
    "usage: heapprof dump [options] -o FILE\n\n"
    "Writes a pprof profile of what a collector's running processes hold at this moment.\n\n"
    "  -o, --output FILE      where to write; - is standard output\n"
    "  -f, --force            overwrite FILE if it exists\n"
    "  -p, --pid PID          only this process, with what it inherited through fork\n"
    "      --peak             the moment when the total was highest, instead\n"
    "      --older-than DUR   only blocks that have been live this long\n"
    "      --socket PATH      ask this collector\n\n"
    "Examples:\n"
    "  heapprof dump -o now.pb.gz\n"
    "  heapprof dump -p 4242 --older-than 10m -o old.pb.gz\n";

struct dump_flags {
  const char *output, *socket;
  int pid;
  bool force, peak;
  uint64_t older_than;
};

static struct dump_flags read_arguments(int argc, char **argv) {
  enum { FLAG_PEAK = 256, FLAG_OLDER_THAN, FLAG_SOCKET };
  static const struct option options[] = {
      {"output", required_argument, NULL, 'o'},
      {"force", no_argument, NULL, 'f'},
      {"pid", required_argument, NULL, 'p'},
      {"peak", no_argument, NULL, FLAG_PEAK},
      {"older-than", required_argument, NULL, FLAG_OLDER_THAN},
      {"socket", required_argument, NULL, FLAG_SOCKET},
      {"help", no_argument, NULL, 'h'},
      {0},
  };
  struct dump_flags flags = {0};
  for (int flag; (flag = next_option(argc, argv, ":o:fp:h", options, help)) >= 0;) {
    flags.force |= flag == 'f';
    flags.peak |= flag == FLAG_PEAK;
    if (flag == 'o')
      flags.output = optarg;
    else if (flag == 'p')
      flags.pid = pid_argument("--pid", optarg);
    else if (flag == FLAG_OLDER_THAN)
      flags.older_than = duration_argument("--older-than", optarg);
    else if (flag == FLAG_SOCKET)
      flags.socket = optarg;
  }
  expect_no_operands(argc, argv);
  if (flags.output == NULL)
    usage_error("dump needs a file to write, as in: heapprof dump -o now.pb.gz");
  if (flags.peak && flags.older_than > 0)
    usage_error("--peak and --older-than cannot be combined: ages at the peak are not kept.");
  if (strcmp(flags.output, "-") == 0 && isatty(STDOUT_FILENO))
    usage_error("a profile is binary, and standard output is a terminal. Give -o a file.");
  return flags;
}

static bool save_and_report(const struct dump_flags *flags, const struct answer *answer) {
  if (!output_save(flags->output, answer->file, answer->size, flags->force))
    return false;
  const json_t *comments = json_object_get(answer->reply, "comments");
  for (size_t i = 0; i < json_array_size(comments); i++) {
    const char *comment = json_string_value(json_array_get(comments, i));
    if (comment != NULL && profile_comment_is_warning(comment))
      say("%s", comment);
  }
  say("wrote %s: %s live%s.", flags->output,
      format_size(json_integer_value(json_object_get(answer->reply, "inuse_bytes"))).text,
      flags->peak ? " at the peak" : "");
  return true;
}

int dump_main(int argc, char **argv) {
  struct dump_flags flags = read_arguments(argc, argv);
  char *socket = choose_collector(flags.socket, flags.pid);
  if (socket == NULL)
    return EXIT_TROUBLE;
  signal(SIGXFSZ, SIG_IGN);
  struct answer answer =
      ask(socket, json_pack("{s:s, s:i, s:b, s:I}", "request", "dump", "pid", flags.pid, "peak",
                            flags.peak, "older_than_ns", (json_int_t)flags.older_than));
  if (answer.problem != NULL)
    say("%s", answer.problem);
  bool saved = answer.problem == NULL && save_and_report(&flags, &answer);
  answer_free(&answer);
  free(socket);
  return saved ? 0 : EXIT_TROUBLE;
}
