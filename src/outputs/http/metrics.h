// The collector's figures in Prometheus's text format; docs/reference/serving.md lists them.
#ifndef OUTPUTS_HTTP_METRICS_H
#define OUTPUTS_HTTP_METRICS_H

#include "src/outputs/flight/flight.h"
#include "src/outputs/push/sender.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct metric_sources {
  struct heap *heap;
  const struct flight_counts *flight;
  const struct push_counts *push;
};

// For the draining thread. `findings` is appended as it is. The caller frees the text.
char *metrics_render(const struct metric_sources *sources, const char *findings, size_t *size);

// `name` lacks the common prefix. A label's value is clean text.
void metrics_describe(FILE *out, const char *name, const char *help);
void metrics_print_label(FILE *out, const char *name, const char *value);

#endif
