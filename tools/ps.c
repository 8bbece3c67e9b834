// heapprof ps: lists the processes that running collectors know.
#include <stdio.h>

#include "src/base/text.h"
#include "tools/ask.h"
#include "tools/command.h"

#define COLUMNS "%10s %10s %12s  %-16s %s"

static json_int_t number(const json_t *process, const char *key) {
  return json_integer_value(json_object_get(process, key));
}

static char *clean_text(const json_t *process, const char *key) {
  const char *text = json_string_value(json_object_get(process, key));
  return text_clean(text != NULL ? text : "");
}

static void print_process(const json_t *process) {
  char *name = clean_text(process, "name"), *command = clean_text(process, "command");
  printf("%8lld " COLUMNS "%s\n", number(process, "pid"),
         format_size(number(process, "live_bytes")).text,
         format_size(number(process, "peak_bytes")).text,
         format_duration((uint64_t)number(process, "age_ns")).text, name, command,
         json_is_true(json_object_get(process, "out_of_date")) ? " [figures out of date]" : "");
  free(command);
  free(name);
}

static bool print_collector(const char *socket, bool name_it) {
  struct response response = ask(socket, json_pack("{s:s}", "request", "ps"));
  const json_t *processes = json_object_get(response.reply, "processes");
  bool answered = response.problem == NULL;
  if (!answered) {
    say("%s", response.problem);
  } else {
    char *clean = text_clean(socket);
    if (name_it)
      printf("--socket %s\n", clean);
    free(clean);
    printf("%8s " COLUMNS "\n", "PID", "LIVE", "PEAK", "AGE", "NAME", "COMMAND");
  }
  for (size_t i = 0; i < json_array_size(processes); i++)
    print_process(json_array_get(processes, i));
  response_free(&response);
  return answered;
}

static int ps_main(struct options *options) {
  path_list paths = collectors_to_ask(options->socket);
  if (paths.count == 0)
    say("no collector of yours is running.\nStart one with `heapprof run` or `heapprof collect`.");
  size_t failures = 0;
  ARRAY_EACH(path, paths)
    failures += !print_collector(*path, paths.count > 1);
  int status = failures > 0 && failures == paths.count ? EXIT_TROUBLE : 0;
  path_list_free(&paths);
  return status;
}

const struct command ps_command = {
    .name = "ps",
    .bit = FOR_PS,
    .main = ps_main,
    .summary = "list the processes that running collectors know",
    .usage = "[--socket PATH]",
    .about =
        "Lists the running processes that your collectors know, with their live and peak heap.\n",
    .examples = "  heapprof ps\n",
};
