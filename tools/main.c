#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"

static const struct subcommand {
  const char *name, *summary;
  int (*main)(int argc, char **argv);
} subcommands[] = {
    {"run", "profile a command and its descendants", run_main},
    {"collect", "collect from processes started with LD_PRELOAD", collect_main},
    {"ps", "list the processes that running collectors know", ps_main},
    {"dump", "write a profile of this moment", dump_main},
    {"top", "watch the live heap by call site", top_main},
    {"report", "say what is growing, what holds the heap, and what else is in RSS", report_main},
    {"diff", "compare two recordings or profiles", diff_main},
    {"check", "fail if a recording is past its limits, for CI", check_main},
};

static void print_help(FILE *out) {
  fputs("heapprof shows which code holds a program's heap memory.\n\n"
        "usage: heapprof COMMAND [options]\n\n",
        out);
  for (size_t i = 0; i < COUNT_OF(subcommands); i++)
    fprintf(out, "  %-9s %s\n", subcommands[i].name, subcommands[i].summary);
  fputs("\nExamples:\n"
        "  heapprof run -o out -- ./server --port 80    profile until it ends\n"
        "  heapprof dump -o now.pb.gz                   meanwhile, from another terminal\n"
        "  heapprof report out                          is it a leak, and where?\n"
        "  go tool pprof -top out/exit.pb.gz            what it held at the end\n\n"
        "`heapprof COMMAND --help` lists a command's options; --version prints the version.\n",
        out);
}

// Otherwise a file that we open could take the number of a closed stream, and get our messages.
// They are close-on-exec, so the profiled command still finds them closed.
static void occupy_closed_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0)
      open("/dev/null", O_RDWR | O_CLOEXEC);
}

int main(int argc, char **argv) {
  occupy_closed_streams();
  if (argc < 2) {
    print_help(stderr);
    return EXIT_TROUBLE;
  }
  const char *name = argv[1];
  if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
    puts("heapprof " HEAPPROF_VERSION);
    return 0;
  }
  bool wants_help =
      strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
  if (wants_help && argc == 2) {
    print_help(stdout);
    return 0;
  }
  if (wants_help) { // `heapprof help run` is `heapprof run --help`
    name = argv[1] = argv[2];
    argv[2] = "--help";
  }
  for (size_t i = 0; i < COUNT_OF(subcommands); i++)
    if (strcmp(name, subcommands[i].name) == 0)
      return subcommands[i].main(argc - 1, argv + 1);
  usage_error("there is no command \"%s\". To profile a program: heapprof run -- PROGRAM", name);
}
