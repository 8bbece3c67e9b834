#include <string.h>

#include "tools/options/table.h"

enum { TEXT_COLUMN = 29, WIDTH = 96 };

char *option_value_text(const struct option_row *row, const char *separator) {
  char *text;
  size_t size;
  FILE *out = must_open_text(&text, &size);
  fputs(row->value != NULL ? row->value : "", out);
  for (size_t i = 0; row->choices != NULL && row->choices[i] != NULL; i++)
    fprintf(out, "%s%s", i > 0 ? separator : "", row->choices[i]);
  must_close_text(out);
  return text;
}

void print_overview(FILE *out) {
  fputs("heapprof shows which code holds a program's heap memory.\n\n"
        "usage: heapprof COMMAND [options]\n\n",
        out);
  EACH_COMMAND(command)
    fprintf(out, "  %-9s %s\n", command->name, command->summary);
  fputs("\nExamples:\n"
        "  heapprof run -o out -- ./server --port 80    profile until it ends\n"
        "  heapprof dump -o now.pb.gz                   meanwhile, from another terminal\n"
        "  heapprof report out                          is it a leak, and where?\n"
        "  go tool pprof -top out/exit.pb.gz            what it held at the end\n\n"
        "`heapprof COMMAND --help` lists a command's options; --version prints the version.\n",
        out);
}

static void print_option(const struct option_row *row) {
  char *value = option_value_text(row, "|");
  int column = row->letter != 0 ? printf("  -%c, ", row->letter) : printf("      ");
  column += printf("%s%s%s", row->name, value[0] != '\0' ? " " : "", value);
  free(value);
  if (column >= TEXT_COLUMN)
    column = WIDTH;
  for (const char *word = row->help; *word != '\0'; word += strspn(word, " ")) {
    int length = (int)strcspn(word, " ");
    if (column + 1 + length > WIDTH) {
      putchar('\n');
      column = 0;
    }
    column += printf("%*s%.*s", column < TEXT_COLUMN ? TEXT_COLUMN - column : 1, "", length, word);
    word += length;
  }
  putchar('\n');
}

void print_command_help(const struct command *command) {
  printf("usage: heapprof %s %s\n\n%s\n", command->name, command->usage, command->about);
  EACH_ROW(row, command) {
    if (row->name == NULL)
      printf("\n%s\n", row->help);
    else
      print_option(row);
  }
  printf("\nExamples:\n%s", command->examples);
}
