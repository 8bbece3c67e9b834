// Where the HTTP server listens.
#ifndef OUTPUTS_HTTP_ADDRESS_H
#define OUTPUTS_HTTP_ADDRESS_H

#include <netinet/in.h>

#include "src/common/basics.h"

union http_address {
  struct sockaddr any; // AF_UNSPEC for none
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
};

// "PORT" (on loopback), "HOST:PORT", "[IPV6]:PORT", or ":PORT" (on every IPv4 interface).
// Returns NULL, or what is wrong with `text`.
const char *http_address_parse(const char *text, union http_address *address);

bool http_address_is_loopback(const union http_address *address);

// Whether a Host header names this machine in a way that no DNS answer can change.
bool http_host_is_loopback(const char *header);

// Returns a listening socket or a negative errno value. Port 0 becomes the one that was chosen.
int http_address_listen(union http_address *address);

// "127.0.0.1:6060". The caller frees it.
char *http_address_text(const union http_address *address);

#endif
