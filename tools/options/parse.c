#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "src/base/text.h"
#include "tools/options/values.h"

// For a long option, getopt_long returns this plus the index of its row.
enum { FIRST_ROW = UCHAR_MAX + 1 };

static const struct command *current;
static ARRAY(const char *) given;

void usage_error(const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  say("%s\nSee: heapprof %s%s--help", message, current != NULL ? current->name : "",
      current != NULL ? " " : "");
  exit(EXIT_TROUBLE);
}

bool option_was_given(const char *prefix) {
  ARRAY_EACH(name, given)
    if (starts_with(*name, prefix))
      return true;
  return false;
}

static void take(const struct option_row *row, const char *text) {
  ARRAY_ADD(given, row->name);
  if (row->choices != NULL) {
    unsigned index = choice_value(row, text);
    text = row->choices[index];
    if (row->choice != NULL)
      *row->choice = index;
  }
  if (row->read != NULL)
    row->read(row->name, text);
  if (row->flag != NULL)
    *row->flag = true;
  if (row->text != NULL)
    *row->text = text;
  if (row->size != NULL)
    *row->size = size_value(row->name, text);
  if (row->duration != NULL)
    *row->duration = duration_value(row->name, text);
  if (row->setting != NULL)
    ARRAY_ADD(parsed_options.host.settings, must_format("%s=%s", row->setting, text));
}

// Deals with what getopt_long has just returned.
static void take_found(int found, const char *word) {
  EACH_OPTION(row, current)
    if (found == row->letter || found == FIRST_ROW + (row - option_table)) {
      take(row, optarg);
      return;
    }
  if (found == 'h') {
    print_command_help(current);
    exit(0);
  }
  if (found == ':')
    usage_error("%s needs a value.", word);
  if (optopt > 0 && optopt < 128 && strncmp(word, "--", 2) != 0)
    usage_error("%s has no option -%c.", current->name, optopt);
  usage_error("%s has no option %s.", current->name, word);
}

struct options *options_parse(const struct command *command, int argc, char **argv) {
  current = command;
  char letters[UCHAR_MAX] = "";
  char *end = stpcpy(letters, command->runs_program ? "+:h" : ":h");
  ARRAY(struct option) names = {0};
  EACH_OPTION(row, command) {
    int index = (int)(row - option_table);
    ARRAY_ADD(names,
              (struct option){row->name + 2, option_takes_value(row), NULL, FIRST_ROW + index});
    if (row->letter != 0)
      end += sprintf(end, "%c%s", row->letter, option_takes_value(row) ? ":" : "");
  }
  ARRAY_ADD(names, (struct option){"help", no_argument, NULL, 'h'});
  ARRAY_ADD(names, (struct option){0});
  for (int found; (found = getopt_long(argc, argv, letters, names.items, NULL)) >= 0;)
    take_found(found, argv[optind - 1]);
  free(names.items);

  parsed_options.operands = argv + optind;
  if (argc - optind < command->operands)
    usage_error("%s needs %s", command->name, command->needs);
  if (argc - optind > command->operands && !command->runs_program)
    usage_error("%s does not expect \"%s\".", command->name, argv[optind + command->operands]);
  return &parsed_options;
}
