// The subcommands. Each has a file of its name, and is listed in options/table.c.
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include "tools/options/options.h"

// The exit status when heapprof itself fails, or is used wrongly.
enum { EXIT_TROUBLE = 2 };

enum command_bit {
  FOR_RUN = 1 << 0,
  FOR_COLLECT = 1 << 1,
  FOR_PS = 1 << 2,
  FOR_DUMP = 1 << 3,
  FOR_TOP = 1 << 4,
  FOR_REPORT = 1 << 5,
  FOR_DIFF = 1 << 6,
  FOR_CHECK = 1 << 7,
  FOR_ATTACH = 1 << 8,
};

struct command {
  const char *name;
  enum command_bit bit; // by which rows of the option table name it
  int (*main)(struct options *options);
  const char *summary, *usage;
  const char *about, *examples; // whole lines
  int operands;
  const char *needs; // follows "NAME needs " when there are too few operands
  bool runs_program; // its first operand ends the options, and any number may follow
};

extern const struct command run_command, attach_command, collect_command, ps_command, dump_command,
    top_command, report_command, diff_command, check_command;

extern const struct command *const commands[]; // ends with NULL

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define EACH_COMMAND(item)                                                                         \
  for (const struct command *const *next = commands, *item; (item = *next) != NULL; next++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
