// The subcommands, and what they share for reading their arguments.
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <getopt.h>

#include "src/common/basics.h"

// The exit status when heapprof itself fails, or is used wrongly.
enum { EXIT_TROUBLE = 2 };

// argv[0] is the subcommand's name.
int run_main(int argc, char **argv);
int collect_main(int argc, char **argv);
int ps_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int top_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int check_main(int argc, char **argv);

// getopt_long, except that it deals with bad options and with 'h' itself, by exiting.
// `letters` starts with ':', or with "+:" to stop at the first operand.
int next_option(int argc, char **argv, const char *letters, const struct option *options,
                const char *help);

// Says what is wrong, points to --help, and exits.
PRINTF_LIKE(1) _Noreturn void usage_error(const char *format, ...);

void expect_no_operands(int argc, char **argv);

// HEAPPROF_SOCKET, or NULL if it is unset or empty.
const char *socket_from_environment(void);

// Each exits with a usage error that names `option` if `text` is not a good value.
uint64_t size_argument(const char *option, const char *text);
uint64_t duration_argument(const char *option, const char *text);
int pid_argument(const char *option, const char *text);
unsigned choice_argument(const char *option, const char *text, const char *const *choices);

#endif
