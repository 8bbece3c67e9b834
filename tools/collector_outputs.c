#include "tools/collector_outputs.h"

#include "src/base/clock.h"

bool outputs_start(struct outputs *outputs, const struct output_options *options, struct heap *heap,
                   struct worker *worker, const struct output_folder *folder) {
  outputs->worker = worker;
  outputs->flight = flight_start(&options->flight, &outputs->flight_counts, heap, worker, folder);
  if (outputs->flight == NULL)
    return false;
  if (options->push.url != NULL &&
      (outputs->pusher = pusher_start(&options->push, &outputs->push_counts, heap)) == NULL)
    return false;
  if (options->http.address.any.sa_family == AF_UNSPEC)
    return true;
  struct metric_sources sources = {heap, &outputs->flight_counts, &outputs->push_counts};
  outputs->pages = pages_start(&options->http, &sources, worker);
  return outputs->pages != NULL;
}

void outputs_round(struct outputs *outputs, uint64_t drained_until) {
  uint64_t now = clock_now();
  flight_round(outputs->flight, now);
  if (outputs->pusher != NULL)
    pusher_round(outputs->pusher, outputs->worker, now);
  if (outputs->pages != NULL)
    pages_round(outputs->pages, drained_until);
}

void outputs_stop(struct outputs *outputs) {
  if (outputs->pages != NULL)
    pages_stop(outputs->pages);
  if (outputs->pusher != NULL)
    pusher_stop(outputs->pusher);
  if (outputs->flight != NULL)
    flight_stop(outputs->flight);
  *outputs = (struct outputs){0};
}
