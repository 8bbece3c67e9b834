// Makes the manual page and the completions: copies a template from standard input, and writes
// from the option table in place of each line that names a part.
#include <string.h>

#include "tools/options/table.h"

static void put_roff(const char *text) {
  for (const char *c = text; *c != '\0'; c++) {
    if ((*c == '.' || *c == '\'') && (c == text || c[-1] == '\n'))
      fputs("\\&", stdout);
    if (*c == '\\' || *c == '-')
      fputs(*c == '-' ? "\\-" : "\\e", stdout);
    else if (*c != '`')
      putchar(*c);
  }
}

static void put_roff_between(const char *before, const char *text, const char *after) {
  fputs(before, stdout);
  put_roff(text);
  fputs(after, stdout);
}

static void man_summary(const struct command *command) {
  printf(".TP\n.B %s\n", command->name);
  put_roff_between("", command->summary, "\n");
}

static void man_option(const struct option_row *row) {
  char *value = option_value_text(row, "|");
  puts(".TP");
  if (row->letter != 0)
    printf("\\fB\\-%c\\fR, ", row->letter);
  put_roff_between("\\fB", row->name, "\\fR");
  if (option_takes_value(row))
    put_roff_between(" \\fI", value, "\\fR");
  put_roff_between("\n", row->help, "\n");
  free(value);
}

static void man_command(const struct command *command) {
  printf(".SS heapprof %s", command->name);
  put_roff_between(" ", command->usage, "\n");
  put_roff(command->about);
  EACH_ROW(row, command) {
    if (row->name == NULL)
      put_roff_between(".PP\n", row->help, "\n");
    else
      man_option(row);
  }
  put_roff_between(".PP\n.EX\n", command->examples, ".EE\n");
}

static void man_settings(const struct command *command) {
  EACH_OPTION(row, command)
    if (row->setting != NULL && command == &run_command) {
      printf(".TP\n.B %s\n", row->setting);
      put_roff_between("For the library, as\n.BR \"run ", row->name, "\" .\n");
    }
}

static void bash_command(const struct command *command) {
  printf("    %s\n", command->name);
}

static void bash_options(const struct command *command) {
  printf("  %s) echo '--help", command->name);
  EACH_OPTION(row, command)
    printf(" %s", row->name);
  puts("' ;;");
}

static void bash_values(const struct command *command) {
  EACH_OPTION(row, command)
    if (option_takes_value(row)) {
      char *value = option_value_text(row, " ");
      printf("  %s%s", command->name, row->name);
      if (row->letter != 0)
        printf(" | %s-%c", command->name, row->letter);
      printf(") echo '%s' ;;\n", value);
      free(value);
    }
}

// For use inside single quotes.
static void put_zsh(const char *text) {
  for (const char *c = text; *c != '\0'; c++) {
    if (*c == '\'')
      fputs("'\\''", stdout);
    else
      printf("%s%c", strchr("[]:", *c) != NULL ? "\\" : "", *c);
  }
}

static void zsh_command(const struct command *command) {
  printf("  '%s:", command->name);
  put_zsh(command->summary);
  puts("'");
}

static const char *zsh_completer(const char *value) {
  static const char *const completers[][2] = {{"FILE", "_files"},   {"PATH", "_files"},
                                              {"DIR", "_files -/"}, {"PID", "_pids"},
                                              {"USER", "_users"},   {"GROUP", "_groups"}};
  for (size_t i = 0; i < COUNT_OF(completers); i++)
    if (strcmp(value, completers[i][0]) == 0)
      return completers[i][1];
  return " ";
}

static void zsh_option(const struct option_row *row, const char *spelling, const char *joiner) {
  char *value = option_value_text(row, " ");
  printf("      '%s%s%s[", row->repeats ? "*" : "", spelling,
         option_takes_value(row) ? joiner : "");
  put_zsh(row->help);
  putchar(']');
  if (row->choices != NULL) {
    printf(":%s:(%s)", row->name + 2, value);
  } else if (row->value != NULL) {
    putchar(':');
    put_zsh(value);
    printf(":%s", zsh_completer(value));
  }
  puts("' \\");
  free(value);
}

static void zsh_arguments(const struct command *command) {
  printf("  %s)\n    _arguments -S %s\\\n", command->name, command->runs_program ? "-A '-*' " : "");
  EACH_OPTION(row, command) {
    zsh_option(row, row->name, "=");
    if (row->letter != 0)
      zsh_option(row, (char[]){'-', row->letter, '\0'}, "+");
  }
  printf("      '--help[list the options]' '%s'\n    ;;\n",
         command->runs_program ? "*::command:_normal" : "*:file:_files");
}

static const struct {
  const char *line;
  void (*write)(const struct command *command);
} parts[] = {
    {"@MAN_SUMMARIES@\n", man_summary}, {"@MAN_COMMANDS@\n", man_command},
    {"@MAN_SETTINGS@\n", man_settings}, {"@BASH_COMMANDS@\n", bash_command},
    {"@BASH_OPTIONS@\n", bash_options}, {"@BASH_VALUES@\n", bash_values},
    {"@ZSH_COMMANDS@\n", zsh_command},  {"@ZSH_ARGUMENTS@\n", zsh_arguments},
};

static void fill(const char *line) {
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (strcmp(line, parts[i].line) == 0) {
      EACH_COMMAND(command)
        parts[i].write(command);
      return;
    }
  fputs(line, stdout);
}

int main(void) {
  for (char line[BUFSIZ]; fgets(line, sizeof line, stdin) != NULL;)
    fill(line);
  return fclose(stdout) != 0;
}
