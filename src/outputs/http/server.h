// The HTTP server, on a thread of its own. It admits requests and does all the reading and writing,
// so the draining thread sees only whole requests, and only when it asks for one.
#ifndef OUTPUTS_HTTP_SERVER_H
#define OUTPUTS_HTTP_SERVER_H

#include "src/outputs/http/address.h"
#include "src/outputs/http/request.h"

struct http_options {
  union http_address address;
  char *token; // NULL to ask for none
};

struct http_server;

// `options` must outlast the server. Says where it listens, or else why not, and returns NULL.
struct http_server *http_server_start(const struct http_options *options);

// The oldest request from before `time`, or NULL. Each must be given to http_server_reply.
struct http_request *http_server_next(struct http_server *server, uint64_t time);

// Sends the request's answer, and takes the request back. Does not wait.
void http_server_reply(struct http_request *request);

bool http_client_has_left(const struct http_request *request);

// Every request that was taken has been replied to.
void http_server_stop(struct http_server *server);

#endif
