// Accepts connections, on the listening socket and through fork sockets (which forked children
// inherit). Reads their first bytes, checks their credentials, and hands them on as hosts or as
// clients.
#ifndef INGEST_LISTENER_H
#define INGEST_LISTENER_H

#include "src/ingest/host_set.h"

enum { MOST_HOSTS = 16384, MOST_PENDING = 1024 };

struct listener {
  struct loop *loop;
  const struct access_policy *policy;
  struct host_set *hosts;
  // Gets, and takes over, the socket of each client of the control protocol.
  void (*on_client)(struct listener *listener, int socket, const struct credentials *credentials,
                    bool admitted);
  size_t most_hosts; // fewer than MOST_HOSTS if descriptors are short

  struct watcher socket;
  size_t queue_size, accepted_in_a_row; // of connections that wait to be accepted
  int spare_fd; // closed briefly when descriptors run out, to accept and refuse a connection
  ARRAY(struct pending_connection *) pending;
  ARRAY(struct fork_socket *) fork_sockets;
  bool has_closed_fork_socket; // since it was last tidied
  struct map refused_images;   // only the keys matter
};

// The first four fields are set. Takes over `socket`.
bool listener_open(struct listener *listener, int socket);
void listener_close(struct listener *listener);

// Takes over a host's socket that `heapprof attach` obtained, and admits it whatever its user.
void listener_invite(struct listener *listener, int socket);

// Forgets connections that have been handed on, and closes those that are slow to send their first
// bytes.
void listener_tidy(struct listener *listener, uint64_t now);

// Whether a process may be about to become a host.
bool listener_is_busy(const struct listener *listener);

#endif
