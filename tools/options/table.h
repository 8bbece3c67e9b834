// The option table. Parsing, --help, the manual page and the completions all read it.
#ifndef TOOLS_OPTIONS_TABLE_H
#define TOOLS_OPTIONS_TABLE_H

#include "tools/command.h"

struct option_row {
  unsigned commands; // the FOR_ bits of those that take it
  const char *name;  // "--output"; NULL in a row that is only a heading
  const char *value; // the value's name; completions know FILE, PATH, DIR, PID, USER and GROUP
  const char *help;  // wrapped when shown
  char letter;
  bool repeats;
  const char *const *choices; // the only values allowed, in place of `value`; ends with NULL

  // Where it goes. Each is a part of `parsed_options`.
  bool *flag;
  const char **text;
  uint64_t *size, *duration;
  unsigned *choice;    // an index into `choices`
  const char *setting; // the environment variable that passes it on to the library

  // For whatever else must be checked or stored. Exits if `text` is bad.
  void (*read)(const char *name, const char *text);
};

extern const struct option_row option_table[]; // ends with a row for no command
extern struct options parsed_options;

// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a declarator
// The options of `command`, with their headings.
#define EACH_ROW(row, command)                                                                     \
  for (const struct option_row *row = option_table; row->commands != 0; row++)                     \
    if (row->commands & (command)->bit)
#define EACH_OPTION(row, command)                                                                  \
  EACH_ROW(row, command)                                                                           \
    if (row->name != NULL)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool option_takes_value(const struct option_row *row) {
  return row->value != NULL || row->choices != NULL;
}

// argv[0] is the command's name. Exits after --help, and if anything is wrong.
struct options *options_parse(const struct command *command, int argc, char **argv);

// The name of the value, or the choices with `separator` between them, or "". The caller frees it.
char *option_value_text(const struct option_row *row, const char *separator);

void print_overview(FILE *out);
void print_command_help(const struct command *command);

#endif
