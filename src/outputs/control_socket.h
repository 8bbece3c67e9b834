// The connections of `ps`, `dump` and `top`. Each sends one line of JSON, and gets one back,
// perhaps followed by a file. A slow client never holds up the events.
#ifndef OUTPUTS_CONTROL_SOCKET_H
#define OUTPUTS_CONTROL_SOCKET_H

#include <jansson.h>

#include "src/base/loop.h"
#include "src/base/memory.h"
#include "src/linux/credentials.h"

enum { CONTROL_VERSION = 1, LONGEST_REQUEST = 4096, MOST_CLIENTS_PER_USER = 32 };

enum client_state {
  CLIENT_ASKING,
  CLIENT_WAITING,
  CLIENT_BEING_SERVED,
  CLIENT_READING,
  CLIENT_GONE
};

struct client {
  struct client_set *set;
  struct watcher socket;
  int parked_fd; // the socket, while the loop is not watching it
  enum client_state state;
  uid_t uid;
  bool sees_everyone; // or only the processes of its own user
  uint64_t deadline, heartbeat_at;
  json_t *request;   // an object of the right version
  ARRAY(char) bytes; // the request, and later the reply
  size_t bytes_sent;
};

// Empty once `loop` is set.
struct client_set {
  struct loop *loop;
  ARRAY(struct client *) clients;
  bool is_ending; // the collector is exiting, so every request is served at once
};

// Takes over `socket`. A client that is not `admitted` is told so.
void client_set_add(struct client_set *set, int socket, const struct credentials *credentials,
                    bool admitted);

// A client whose request is whole, or NULL. It lasts until it has had a reply. Requests of one kind
// are served one at a time, so that no work is begun for a client that has left by then.
struct client *client_set_next_waiting(struct client_set *set);

// Drops the clients that have left or are too slow, and sends a heartbeat to those that wait.
void client_set_tidy(struct client_set *set, uint64_t now);
void client_set_close(struct client_set *set);

// Takes over `reply`, an object. `file` may be NULL.
void client_reply(struct client *client, json_t *reply, const void *file, size_t size);
PRINTF_LIKE(2) void client_reply_error(struct client *client, const char *format, ...);

#endif
