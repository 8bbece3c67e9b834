#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/base/text.h"
#include "src/common/quantity.h"
#include "tools/command.h"

static const char *subcommand;

int next_option(int argc, char **argv, const char *letters, const struct option *options,
                const char *help) {
  subcommand = argv[0];
  int option = getopt_long(argc, argv, letters, options, NULL);
  if (option == 'h') {
    fputs(help, stdout);
    exit(0);
  }
  if (option == ':')
    usage_error("%s needs a value.", argv[optind - 1]);
  if (option == '?' && optopt > 0 && optopt < 128 && strncmp(argv[optind - 1], "--", 2) != 0)
    usage_error("%s has no option -%c.", subcommand, optopt);
  if (option == '?')
    usage_error("%s has no option %s.", subcommand, argv[optind - 1]);
  return option;
}

void usage_error(const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  say("%s\nSee: heapprof %s%s--help", message, subcommand != NULL ? subcommand : "",
      subcommand != NULL ? " " : "");
  exit(EXIT_TROUBLE);
}

void expect_no_operands(int argc, char **argv) {
  if (optind < argc)
    usage_error("%s does not expect \"%s\".", argv[0], argv[optind]);
}

const char *socket_from_environment(void) {
  const char *path = getenv("HEAPPROF_SOCKET");
  return path != NULL && path[0] != '\0' ? path : NULL;
}

uint64_t size_argument(const char *option, const char *text) {
  uint64_t bytes = 0;
  if (!parse_size(text, &bytes))
    usage_error("%s: \"%s\" is not a size. Write it like 4096, 512k or 1.5GiB.", option, text);
  return bytes;
}

uint64_t duration_argument(const char *option, const char *text) {
  uint64_t nanoseconds = 0;
  if (!parse_duration(text, &nanoseconds) || nanoseconds > INT64_MAX)
    usage_error("%s: \"%s\" is not a duration. Write it like 500ms, 30s or 1h30m.", option, text);
  return nanoseconds;
}

int pid_argument(const char *option, const char *text) {
  uint64_t pid = 0;
  if (!parse_count(text, &pid) || pid == 0 || pid > INT32_MAX)
    usage_error("%s: \"%s\" is not a process id.", option, text);
  return (int)pid;
}

unsigned choice_argument(const char *option, const char *text, const char *const *choices) {
  unsigned index = 0;
  if (parse_choice(text, choices, &index))
    return index;
  char list[256] = "";
  for (size_t i = 0; choices[i] != NULL; i++)
    snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i > 0 ? ", " : "",
             choices[i]);
  usage_error("%s: \"%s\" is not one of %s.", option, text, list);
}
