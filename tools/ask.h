// Asking running collectors, for `ps`, `dump` and `top`.
#ifndef TOOLS_ASK_H
#define TOOLS_ASK_H

#include <jansson.h>

#include "src/ingest/socket_path.h"

struct response {
  char *problem; // the cause and the next step; if it is set, the rest is not
  json_t *reply;
  char *file;
  size_t size;
};

// Takes over `request`, an object that lacks only its version.
struct response ask(const char *socket, json_t *request);
void response_free(struct response *response);

// HEAPPROF_SOCKET, or NULL if it is unset or empty.
const char *socket_from_environment(void);

// `socket` if that is given, or else HEAPPROF_SOCKET, or else all of this user's collectors.
path_list collectors_to_ask(const char *socket);
void path_list_free(path_list *paths);

// The one collector that knows `pid`, or with a `pid` of 0 the one that has processes. The caller
// frees it. Says why, and returns NULL, if there is not exactly one.
char *choose_collector(const char *socket, int pid);

#endif
