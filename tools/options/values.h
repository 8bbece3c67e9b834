// Reading the values of options. Each exits with a usage error that gives the option's `name` if
// `text` is not a good value.
#ifndef TOOLS_OPTIONS_VALUES_H
#define TOOLS_OPTIONS_VALUES_H

#include "tools/options/table.h"

uint64_t size_value(const char *name, const char *text);
uint64_t duration_value(const char *name, const char *text);
unsigned choice_value(const struct option_row *row, const char *text);

// For the `read` of a row.
typedef void option_reader(const char *name, const char *text);

option_reader check_interval, check_seed, read_allowed_users, read_allowed_groups, read_debug_dir,
    read_pid, read_top, read_wrapper, read_own, read_suppressions;

// In outputs.c.
option_reader check_period, check_above_zero, read_threshold, read_http, read_http_token, read_push,
    read_push_name, read_push_label, read_push_credentials, check_certificates;

#endif
