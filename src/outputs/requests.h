// Answers the requests of clients; docs/reference/wire-format.md lists them.
#ifndef OUTPUTS_REQUESTS_H
#define OUTPUTS_REQUESTS_H

#include "src/base/worker.h"
#include "src/heap/heap.h"
#include "src/outputs/control_socket.h"

struct request_sources {
  struct heap *heap;
  struct worker *worker, *title_worker;
};

// Replies now, or once the resolving thread has done its part.
void request_serve(const struct request_sources *sources, struct client *client);

#endif
