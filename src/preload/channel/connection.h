// Opens a connection to a collector: a socket, the outbox (a ring of records in shared memory), and
// the hello that describes this process. Safe inside malloc; never blocks.
#ifndef PRELOAD_CHANNEL_CONNECTION_H
#define PRELOAD_CHANNEL_CONNECTION_H

#include <sys/un.h>

#include "include/heapprof_wire.h"
#include "src/preload/channel/owned_socket.h"

// With `address`, `ring_size` and `hello` set, and the rest zero, this is a closed connection.
struct connection {
  struct sockaddr_un address;
  size_t ring_size;
  struct wire_hello hello;
  bool is_only_thread; // set while the process is known to have no other

  struct wire_outbox *_Atomic outbox; // NULL while closed
  _Atomic uint32_t outbox_visitors;   // threads using it without the tracker's lock
  bool outbox_is_shared;              // false if there was no memfd to be had
  struct owned_socket socket;
  // Forked children pass their own sockets through this, so they need no access to the path.
  struct owned_socket door;
  // Kept between attempts, so that polling for a collector takes no low number from the host.
  struct owned_socket unconnected;
};

// On success, each closes the connection that was open before.
bool connection_open(struct connection *connection);
bool connection_open_through_door(struct connection *connection);

// Call while closed. The collector must take `far_end` out of this process by itself.
bool connection_open_as_pair(struct connection *connection, struct owned_socket *far_end);

// Leaves `door` open, for children that are forked later.
void connection_close(struct connection *connection);

// Notes the count of lost events in the outbox, if there is one. Needs no lock.
void connection_show_lost(struct connection *connection, uint64_t lost);

void connection_unmap(const struct connection *connection, struct wire_outbox *outbox);

#endif
