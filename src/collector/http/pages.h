// Answers the HTTP server's questions from the heap. For the draining thread.
#ifndef COLLECTOR_HTTP_PAGES_H
#define COLLECTOR_HTTP_PAGES_H

#include "src/collector/http/metrics.h"
#include "src/collector/http/server.h"
#include "src/collector/service/worker.h"

struct pages;

// Starts the server. Says why if it fails, and returns NULL.
struct pages *pages_start(const struct http_options *options, const struct metric_sources *sources,
                          struct worker *worker);

// The heap has every event from before `drained_until`.
void pages_round(struct pages *pages, uint64_t drained_until);

// After the worker has stopped.
void pages_stop(struct pages *pages);

#endif
