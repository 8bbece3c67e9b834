// The ways in which profiles leave a collector while it runs: served, pushed, and kept on disk.
// For the draining thread.
#ifndef TOOLS_COLLECTOR_OUTPUTS_H
#define TOOLS_COLLECTOR_OUTPUTS_H

#include "src/outputs/flight/flight.h"
#include "src/outputs/http/pages.h"
#include "src/outputs/push/pusher.h"

struct output_options {
  struct http_options http;
  struct push_settings push;
  struct flight_options flight;
};

// All zeros is stopped.
struct outputs {
  struct worker *worker;
  struct flight *flight;
  struct pages *pages;   // NULL without --http
  struct pusher *pusher; // NULL without --push
  struct flight_counts flight_counts;
  struct push_counts push_counts;
};

// The arguments must outlast the outputs. Says why if it fails.
bool outputs_start(struct outputs *outputs, const struct output_options *options, struct heap *heap,
                   struct worker *worker, const struct output_folder *folder);

// Call after each draining, which took every event from before `drained_until`.
void outputs_round(struct outputs *outputs, uint64_t drained_until);

// After the worker has stopped. May wait a few seconds for the last push.
void outputs_stop(struct outputs *outputs);

#endif
