#include "tools/options/values.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "src/base/text.h"
#include "src/common/quantity.h"

uint64_t size_value(const char *name, const char *text) {
  uint64_t bytes = 0;
  if (!parse_size(text, &bytes))
    usage_error("%s: \"%s\" is not a size. Write it like 4096, 512k or 1.5GiB.", name, text);
  return min_u64(bytes, INT64_MAX);
}

uint64_t duration_value(const char *name, const char *text) {
  uint64_t nanoseconds = 0;
  if (!parse_duration(text, &nanoseconds) || nanoseconds > INT64_MAX)
    usage_error("%s: \"%s\" is not a duration. Write it like 500ms, 30s or 1h30m.", name, text);
  return nanoseconds;
}

unsigned choice_value(const struct option_row *row, const char *text) {
  unsigned index = 0;
  if (!parse_choice(text, row->choices, &index))
    usage_error("%s: \"%s\" is not one of %s.", row->name, text, option_value_text(row, ", "));
  return index;
}

static uint64_t count_value(const char *name, const char *text) {
  uint64_t count = 0;
  if (!parse_count(text, &count))
    usage_error("%s: \"%s\" is not a whole number.", name, text);
  return count;
}

void check_interval(const char *name, const char *text) {
  uint64_t interval = size_value(name, text);
  if (interval == 0 || interval > WIRE_MAX_INTERVAL)
    usage_error("%s: \"%s\" is not a size from 1 to 1T.", name, text);
}

void check_seed(const char *name, const char *text) {
  count_value(name, text);
}

void read_allowed_users(const char *name, const char *text) {
  (void)name;
  if (!access_allow_users(&parsed_options.collector.access, text))
    exit(EXIT_TROUBLE);
}

void read_allowed_groups(const char *name, const char *text) {
  (void)name;
  if (!access_allow_groups(&parsed_options.collector.access, text))
    exit(EXIT_TROUBLE);
}

void read_debug_dir(const char *name, const char *text) {
  struct stat status;
  if (stat(text, &status) != 0)
    usage_error("%s: cannot use %s: %s.", name, text, strerror(errno));
  if (!S_ISDIR(status.st_mode))
    usage_error("%s: %s is not a folder.", name, text);
  ARRAY_ADD(parsed_options.collector.debug_dirs, text);
}

void read_pid(const char *name, const char *text) {
  uint64_t pid = 0;
  if (!parse_count(text, &pid) || pid == 0 || pid > INT32_MAX)
    usage_error("%s: \"%s\" is not a process id.", name, text);
  parsed_options.analysis.pid = (int32_t)pid;
}

void read_top(const char *name, const char *text) {
  uint64_t count = count_value(name, text);
  parsed_options.top = count == 0 ? NO_LIMIT : count;
}

static const char *checked_pattern(const char *name, const char *text) {
  char *problem = frame_pattern_problem(text);
  if (problem != NULL)
    usage_error("%s: \"%s\" is not a usable regular expression: %s.", name, text, problem);
  return text;
}

void read_wrapper(const char *name, const char *text) {
  ARRAY_ADD(parsed_options.analysis.frames.wrappers, checked_pattern(name, text));
}

void read_own(const char *name, const char *text) {
  ARRAY_ADD(parsed_options.analysis.frames.own, checked_pattern(name, text));
}

void read_suppressions(const char *name, const char *text) {
  char *problem = suppressions_load(&parsed_options.suppressions, text);
  if (problem != NULL) {
    say("%s: %s", name, problem);
    free(problem);
    exit(EXIT_TROUBLE);
  }
}
