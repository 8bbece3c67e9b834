// What the command line says. table.c has the row of each option.
#ifndef TOOLS_OPTIONS_OPTIONS_H
#define TOOLS_OPTIONS_OPTIONS_H

#include "src/analysis/analysis.h"
#include "tools/collector.h"
#include "tools/host_environment.h"

#define NO_LIMIT UINT64_MAX

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_FOLDED, FORMAT_HTML, FORMAT_PPROF, FORMAT_BY_NAME };
extern const char *const format_names[];

// Lasts as long as the process.
struct options {
  char **operands; // ends with NULL
  const char *output, *socket;
  bool force;

  // run, attach and collect
  struct host_environment host;
  struct collector_options collector;
  bool http_without_token;
  uint64_t attach_for; // 0 for no limit

  // Those that read. `analysis` also holds the --pid and --peak of dump.
  struct analysis_options analysis;
  enum format format;
  uint64_t top; // 0 if not given
  uint64_t older_than, delay;

  // check
  uint64_t max_peak, max_live, max_rss;
  bool no_growth, allow_incomplete;
  struct suppressions suppressions;
};

// Whether the command line had an option whose name starts with `prefix`, as in "--push-".
bool option_was_given(const char *prefix);

// Checks the options for serving and pushing against each other, and exits if they disagree.
// Call before any fork. `program` names the pushed service by default.
void options_complete_outputs(struct options *options, const char *program);

// Says what is wrong, points to --help, and exits.
PRINTF_LIKE(1) _Noreturn void usage_error(const char *format, ...);

#endif
