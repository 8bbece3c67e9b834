// Answers the HTTP server's requests from the heap. For the draining thread.
#ifndef OUTPUTS_HTTP_PAGES_H
#define OUTPUTS_HTTP_PAGES_H

#include "src/base/worker.h"
#include "src/outputs/http/metrics.h"
#include "src/outputs/http/server.h"

struct pages;

// Starts the server. Says why if it fails, and returns NULL.
struct pages *pages_start(const struct http_options *options, const struct metric_sources *sources,
                          struct worker *worker);

// The heap has every event from before `drained_until`.
void pages_round(struct pages *pages, uint64_t drained_until);

// After the worker has stopped.
void pages_stop(struct pages *pages);

#endif
