// The JSON that `--format json` prints and the HTML page is drawn from.
#ifndef REPORT_JSON_H
#define REPORT_JSON_H

#include <jansson.h>
#include <stdio.h>

#include "src/analysis/analysis.h"

enum json_use {
  JSON_FOR_FILE,
  JSON_FOR_PAGE, // escapes < so that no name can end a <script>, and omits the smallest sites
};

// Writes `value` and gives up the reference to it.
void json_write(FILE *out, json_t *value, enum json_use use);

void json_write_report(FILE *out, const struct analysis *analysis, size_t top, enum json_use use);

// Whether JSON_FOR_PAGE lists the site at this index. The first is always listed.
bool json_site_is_on_page(const struct analysis *analysis, size_t rank);

#endif
