#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/base/memory.h"
#include "tools/options/table.h"

// Otherwise a file that we open could take the number of a closed stream, and get our messages.
// They are close-on-exec, so the profiled command still finds them closed.
static void occupy_closed_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0)
      open("/dev/null", O_RDWR | O_CLOEXEC);
}

// Left to itself, jansson reports a failed allocation as a fault in the file that it is reading.
static void *allocate_for_json(size_t size) {
  return must_resize(NULL, size, 1);
}

int main(int argc, char **argv) {
  occupy_closed_streams();
  json_set_alloc_funcs(allocate_for_json, free);
  if (argc < 2) {
    print_overview(stderr);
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
    print_overview(stdout);
    return 0;
  }
  if (wants_help) { // `heapprof help run` is `heapprof run --help`
    name = argv[1] = argv[2];
    argv[2] = "--help";
  }
  EACH_COMMAND(command)
    if (strcmp(name, command->name) == 0)
      return command->main(options_parse(command, argc - 1, argv + 1));
  usage_error("there is no command \"%s\". To profile a program: heapprof run -- PROGRAM", name);
}
