// What `heapprof run` says about a heap when the command has ended.
#ifndef COLLECTOR_ANALYSIS_SUMMARY_H
#define COLLECTOR_ANALYSIS_SUMMARY_H

#include <stdio.h>

#include "src/collector/profile/profile.h"

// Prints a line for each of the `count` call sites that hold the most.
void summary_print_sites(FILE *out, const struct profile *profile, size_t count);

#endif
