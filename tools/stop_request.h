// Ctrl-C, SIGTERM or a hang-up, for a collector that has no command to pass them on to.
#ifndef TOOLS_STOP_REQUEST_H
#define TOOLS_STOP_REQUEST_H

#include "src/base/loop.h"

struct stop_request {
  struct watcher signals;
  bool made;
};

// Call before there are other threads. Returns the descriptor for stop_request_watch.
int stop_signals_block(void);

// Says why if it fails.
bool stop_request_watch(struct stop_request *stop, struct loop *loop, int signals);

#endif
