// The HTTP server, on a thread of its own. It admits requests and does all the reading and writing,
// so the draining thread sees only whole questions, and only when it asks for one.
#ifndef OUTPUTS_HTTP_SERVER_H
#define OUTPUTS_HTTP_SERVER_H

#include "src/outputs/http/address.h"
#include "src/outputs/http/question.h"

struct http_options {
  union http_address address;
  char *token; // NULL to ask for none
};

struct http_server;

// `options` must outlast the server. Says where it listens, or else why not, and returns NULL.
struct http_server *http_server_start(const struct http_options *options);

// The oldest question from before `time`, or NULL. Each must be given to http_server_reply.
struct question *http_server_next(struct http_server *server, uint64_t time);

// Sends the question's answer, and takes the question back. Does not wait.
void http_server_reply(struct question *question);

bool http_client_has_left(const struct question *question);

// Every question that was taken has been replied to.
void http_server_stop(struct http_server *server);

#endif
