// Lets connections in: accepts them on the socket and through family doors, reads their first
// bytes, checks who they are, and hands them on as hosts or as clients.
#ifndef INGEST_GATE_H
#define INGEST_GATE_H

#include "src/ingest/clients.h"
#include "src/ingest/host_set.h"

enum { MOST_HOSTS = 16384, MOST_ARRIVALS = 1024 };

struct gate {
  struct loop *loop;
  const struct access_policy *policy;
  struct host_set *hosts;
  struct client_set *clients;
  size_t most_hosts; // fewer than MOST_HOSTS if descriptors are short

  struct watcher listener;
  int spare_fd; // given up for a moment, to turn a connection away when there is no other
  ARRAY(struct arrival *) arrivals;
  ARRAY(struct door *) doors;
  struct map refused_images; // only the keys matter
};

// The first four fields are set. Takes over `listener`.
bool gate_open(struct gate *gate, int listener);
void gate_close(struct gate *gate);

// Forgets connections that have been handed on, and hangs up on those that are slow to speak.
void gate_tidy(struct gate *gate, uint64_t now);

// Whether a process may be about to become a host.
bool gate_is_busy(const struct gate *gate);

#endif
