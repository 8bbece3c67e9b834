#include "src/outputs/outlets.h"

#include "src/base/clock.h"

bool outlets_start(struct outlets *outlets, const struct outlet_options *options, struct heap *heap,
                   struct worker *worker, const struct output_folder *folder) {
  outlets->worker = worker;
  outlets->flight = flight_start(&options->flight, &outlets->flight_counts, heap, worker, folder);
  if (options->push.url != NULL &&
      (outlets->pusher = pusher_start(&options->push, &outlets->push_counts, heap)) == NULL)
    return false;
  if (options->http.address.any.sa_family == AF_UNSPEC)
    return true;
  struct metric_sources sources = {heap, &outlets->flight_counts, &outlets->push_counts};
  outlets->pages = pages_start(&options->http, &sources, worker);
  return outlets->pages != NULL;
}

void outlets_round(struct outlets *outlets, uint64_t drained_until) {
  uint64_t now = clock_now();
  flight_round(outlets->flight, now);
  if (outlets->pusher != NULL)
    pusher_round(outlets->pusher, outlets->worker, now);
  if (outlets->pages != NULL)
    pages_round(outlets->pages, drained_until);
}

void outlets_stop(struct outlets *outlets) {
  if (outlets->pages != NULL)
    pages_stop(outlets->pages);
  if (outlets->pusher != NULL)
    pusher_stop(outlets->pusher);
  if (outlets->flight != NULL)
    flight_stop(outlets->flight);
  *outlets = (struct outlets){0};
}
