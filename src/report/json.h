// The JSON that `--format json` prints and the HTML page is drawn from.
#ifndef REPORT_JSON_H
#define REPORT_JSON_H

#include <jansson.h>
#include <stdio.h>

#include "src/analysis/analysis.h"

enum json_use {
  JSON_FOR_FILE,
  JSON_FOR_PAGE, // no < is left to end a script, and sites too small to matter are left out
};

// Writes `value` and gives up the reference to it.
void json_write(FILE *out, json_t *value, enum json_use use);

void json_write_report(FILE *out, const struct analysis *analysis, size_t top, enum json_use use);

#endif
