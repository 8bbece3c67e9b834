// Answers the requests of clients; docs/wire-format.md lists them.
#ifndef OUTPUTS_REQUESTS_H
#define OUTPUTS_REQUESTS_H

#include "src/outputs/collector.h"

// Replies now, or once the resolving thread has done its part.
void request_serve(struct collector *collector, struct client *client);

#endif
