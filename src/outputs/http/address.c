#include "src/outputs/http/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "src/base/memory.h"
#include "src/common/quantity.h"

// Cuts "HOST:PORT" or "[HOST]:PORT" in place. `*port` is NULL if there is none.
static char *split(char *text, char **port) {
  char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
  if (bracket != NULL && (bracket[1] == ':' || bracket[1] == '\0')) {
    *port = bracket[1] == ':' ? bracket + 2 : NULL;
    *bracket = '\0';
    return text + 1;
  }
  *port = text;
  return strsep(port, ":");
}

static bool parse_literal(const char *host, union http_address *address) {
  *address = (union http_address){.v6 = {0}};
  if (strcasecmp(host, "localhost") == 0)
    host = "127.0.0.1";
  if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1)
    address->any.sa_family = AF_INET;
  else if (inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1)
    address->any.sa_family = AF_INET6;
  return address->any.sa_family != AF_UNSPEC;
}

static bool look_up(const char *host, union http_address *address) {
  struct addrinfo wanted = {.ai_socktype = SOCK_STREAM}, *found;
  if (getaddrinfo(host, NULL, &wanted, &found) != 0)
    return false;
  memcpy(address, found->ai_addr, min_u64(found->ai_addrlen, sizeof *address));
  freeaddrinfo(found);
  return true;
}

const char *http_address_parse(const char *text, union http_address *address) {
  char *copy = must_copy_text(text), *port_text;
  const char *host = split(copy, &port_text), *problem = NULL;
  if (port_text == NULL) {
    port_text = copy;
    host = "localhost";
  }
  uint64_t port;
  if (!parse_count(port_text, &port))
    problem = "is not an address. Write it like 6060, 10.0.0.5:6060 or [::1]:6060";
  else if (port > UINT16_MAX)
    problem = "has a port above 65535";
  else if (!parse_literal(host[0] == '\0' ? "0.0.0.0" : host, address) && !look_up(host, address))
    problem = "names a host that cannot be found";
  else
    address->v4.sin_port = htons((uint16_t)port); // both families keep it in the same place
  free(copy);
  return problem;
}

bool http_address_is_loopback(const union http_address *address) {
  if (address->any.sa_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
  return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool http_host_is_loopback(const char *header) {
  char *copy = must_copy_text(header), *port;
  union http_address address;
  bool is_loopback = parse_literal(split(copy, &port), &address) &&
                     http_address_is_loopback(&address) &&
                     (port == NULL || port[strspn(port, "0123456789")] == '\0');
  free(copy);
  return is_loopback;
}

int http_address_listen(union http_address *address) {
  int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
  if (fd < 0)
    return -errno;
  socklen_t size = sizeof *address;
  if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
      getsockname(fd, &address->any, &size) == 0)
    return fd;
  int error = errno;
  close(fd);
  return -error;
}

char *http_address_text(const union http_address *address) {
  char host[INET6_ADDRSTRLEN];
  unsigned port = ntohs(address->v4.sin_port);
  if (address->any.sa_family == AF_INET6)
    return must_format("[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                       port);
  return must_format("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host), port);
}
