// Answers the requests of clients; docs/wire-format.md lists them.
#ifndef COLLECTOR_SERVICE_REQUESTS_H
#define COLLECTOR_SERVICE_REQUESTS_H

#include "src/collector/service/collector.h"

// Replies now, or once the resolving thread has done its part.
void request_serve(struct collector *collector, struct client *client);

#endif
