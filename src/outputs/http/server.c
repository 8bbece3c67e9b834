#include "src/outputs/http/server.h"

#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "src/base/clock.h"
#include "src/base/loop.h"
#include "src/base/memory.h"
#include "src/base/shared_library.h"
#include "src/base/text.h"

// Together these bound the memory that clients can tie up.
enum { MOST_CONNECTIONS = 512, MOST_REQUESTS = 64, REQUEST_MEMORY = 32 << 10, IDLE_SECONDS = 20 };

// Places that are kept free for new connections, by closing the one that has dawdled longest.
enum { SPARE_CONNECTIONS = 32 };

#define MHD_FUNCTIONS(X)                                                                           \
  X(MHD_start_daemon)                                                                              \
  X(MHD_stop_daemon)                                                                               \
  X(MHD_lookup_connection_value)                                                                   \
  X(MHD_get_connection_info)                                                                       \
  X(MHD_basic_auth_get_username_password)                                                          \
  X(MHD_free)                                                                                      \
  X(MHD_suspend_connection)                                                                        \
  X(MHD_resume_connection)                                                                         \
  X(MHD_create_response_from_buffer)                                                               \
  X(MHD_add_response_header)                                                                       \
  X(MHD_queue_response)                                                                            \
  X(MHD_destroy_response)

static struct { MHD_FUNCTIONS(LIBRARY_POINTER) } library;

struct connection {
  int socket;
  bool wants_profile, is_closing;
  uint64_t since; // it came, or its last request ended
};

// One request. While its connection is suspended, the server's thread leaves it alone.
struct exchange {
  struct http_request request;
  struct MHD_Connection *connection;
  struct connection *client;
  struct exchange *next;
};

struct http_server {
  const struct http_options *options;
  struct MHD_Daemon *daemon;
  ARRAY(struct connection *) connections; // for the server's thread, as is the next
  size_t profile_requests;                // asked, and not yet sent in full
  pthread_mutex_t mutex;                  // guards the rest
  struct exchange *waiting;
  bool stopping;
};

static const char *header(struct MHD_Connection *connection, const char *name) {
  return library.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const char *parameter(void *connection, const char *name) {
  return library.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

// Takes a time that depends only on the length of `given`.
static bool is_token(const char *given, const char *token) {
  size_t length = strlen(token), i = 0;
  unsigned difference = 0;
  for (; given[i] != '\0'; i++)
    difference |= (unsigned char)(given[i] ^ token[i % length]);
  return (difference | (i ^ length)) == 0;
}

// Browsers and `go tool pprof` can give the token only as a password.
static bool is_authorized(struct MHD_Connection *connection, const char *token) {
  static const char bearer[] = "Bearer ";
  const char *value = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
  if (value != NULL && strncasecmp(value, bearer, strlen(bearer)) == 0)
    return is_token(value + strlen(bearer), token);
  char *password = NULL;
  char *user = library.MHD_basic_auth_get_username_password(connection, &password);
  bool matches = password != NULL && is_token(password, token);
  library.MHD_free(user);
  library.MHD_free(password);
  return matches;
}

static bool admit(const struct http_options *options, struct exchange *exchange,
                  const char *method) {
  struct MHD_Connection *connection = exchange->connection;
  struct http_request *request = &exchange->request;
  const char *host = header(connection, MHD_HTTP_HEADER_HOST);
  const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
  // Otherwise any web page could read us, by pointing a name of its own at 127.0.0.1.
  if (host != NULL && http_address_is_loopback(&options->address) && !http_host_is_loopback(host))
    return http_request_refuse(
        request, HTTP_FORBIDDEN,
        "On loopback, the Host header must be localhost or a loopback address.");
  if (options->token != NULL && !is_authorized(connection, options->token))
    return http_request_refuse(request, HTTP_UNAUTHORIZED,
                               "Send the token as a bearer token, or as the password of any user.");
  if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
    return http_request_refuse(request, HTTP_BAD_METHOD, "Use GET.");
  if ((length != NULL && strcmp(length, "0") != 0) ||
      header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL)
    return http_request_refuse(request, HTTP_TOO_LARGE, "Send no body.");
  return true;
}

static enum MHD_Result send_answer(struct exchange *exchange) {
  static const struct {
    enum http_status only_with;
    const char *name, *value;
  } headers[] = {
      {0, "Cache-Control", "no-store"},
      {0, "X-Content-Type-Options", "nosniff"},
      {0, "X-Frame-Options", "DENY"},
      {0, "X-Go-Pprof", "1"}, // has pprof show the text of a refusal
      {HTTP_UNAUTHORIZED, "WWW-Authenticate", "Basic realm=\"heapprof\""},
      {HTTP_BAD_METHOD, "Allow", "GET, HEAD"},
      {HTTP_UNAVAILABLE, "Retry-After", "1"},
  };
  const struct answer *answer = &exchange->request.answer;
  struct MHD_Response *response =
      library.MHD_create_response_from_buffer(answer->size, answer->body, MHD_RESPMEM_PERSISTENT);
  if (response == NULL)
    return MHD_NO;
  library.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, answer->content_type);
  for (size_t i = 0; i < COUNT_OF(headers); i++)
    if (headers[i].only_with == 0 || headers[i].only_with == answer->status)
      library.MHD_add_response_header(response, headers[i].name, headers[i].value);
  enum MHD_Result result =
      library.MHD_queue_response(exchange->connection, answer->status, response);
  library.MHD_destroy_response(response);
  return result;
}

static bool hand_over(struct http_server *server, struct exchange *exchange) {
  exchange->client =
      library.MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
          ->socket_context;
  // Metrics are small and quickly made, and are most wanted when the server is crowded.
  bool wants_profile = exchange->request.page != PAGE_METRICS;
  exchange->request.asked_at = clock_now();
  pthread_mutex_lock(&server->mutex);
  bool has_room = !server->stopping && (!wants_profile || server->profile_requests < MOST_REQUESTS);
  if (has_room) {
    server->profile_requests += wants_profile;
    exchange->client->wants_profile = wants_profile;
    library.MHD_suspend_connection(exchange->connection);
    struct exchange **end = &server->waiting;
    while (*end != NULL)
      end = &(*end)->next;
    *end = exchange;
  }
  pthread_mutex_unlock(&server->mutex);
  return has_room || http_request_refuse(&exchange->request, HTTP_UNAVAILABLE,
                                         "Too many requests are under way. Try again.");
}

// Called once the headers are in, again at the end of the request, and again on resuming.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  __attribute__((unused)) const char *version,
                                  __attribute__((unused)) const char *body,
                                  __attribute__((unused)) size_t *body_size, void **state) {
  struct http_server *server = context;
  struct exchange *exchange = *state;
  if (exchange == NULL) {
    exchange = *state = NEW(struct exchange);
    exchange->connection = connection;
    return admit(server->options, exchange, method) ? MHD_YES : send_answer(exchange);
  }
  if (exchange->request.answer.status == 0 &&
      http_request_parse(&exchange->request, path, parameter, connection) &&
      hand_over(server, exchange))
    return MHD_YES;
  return send_answer(exchange);
}

static void on_finished(void *context, __attribute__((unused)) struct MHD_Connection *connection,
                        void **state, __attribute__((unused)) enum MHD_RequestTerminationCode why) {
  struct http_server *server = context;
  struct exchange *exchange = *state;
  if (exchange == NULL)
    return;
  if (exchange->client != NULL) {
    server->profile_requests -= exchange->client->wants_profile;
    exchange->client->wants_profile = false;
    exchange->client->since = clock_now();
  }
  free(exchange->request.answer.body);
  free(exchange);
  *state = NULL;
}

static void make_room(struct http_server *server) {
  struct connection *oldest = NULL;
  size_t open = 0;
  ARRAY_EACH(item, server->connections) {
    struct connection *client = *item;
    open += !client->is_closing;
    if (!client->is_closing && !client->wants_profile &&
        (oldest == NULL || client->since < oldest->since))
      oldest = client;
  }
  if (oldest != NULL && open >= MOST_CONNECTIONS - SPARE_CONNECTIONS) {
    shutdown(oldest->socket, SHUT_RDWR);
    oldest->is_closing = true;
  }
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event) {
  struct http_server *server = context;
  if (event == MHD_CONNECTION_NOTIFY_STARTED) {
    make_room(server);
    struct connection *client = *state = NEW(struct connection);
    client->socket =
        library.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    client->since = clock_now();
    ARRAY_ADD(server->connections, client);
    return;
  }
  ARRAY_EACH(item, server->connections)
    if (*item == *state)
      *item = server->connections.items[--server->connections.count];
  free(*state);
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int listener) {
  return library.MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL,
                                  NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, listener, //
                                  MHD_OPTION_NOTIFY_COMPLETED, on_finished, server,             //
                                  MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,          //
                                  MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,      //
                                  MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_MEMORY,   //
                                  MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                                  MHD_OPTION_END);
}

struct http_server *http_server_start(const struct http_options *options) {
  static const char *const symbols[] = {MHD_FUNCTIONS(LIBRARY_SYMBOL) NULL};
  static const struct shared_library file = {"libmicrohttpd.so.12", "libmicrohttpd12", "--http",
                                             symbols};
  if (!shared_library_load(&file, &library))
    return NULL;
  struct http_server *server = NEW(struct http_server);
  *server = (struct http_server){.options = options, .mutex = PTHREAD_MUTEX_INITIALIZER};
  union http_address address = options->address;
  int listener = http_address_listen(&address);
  char *text = http_address_text(&address);
  if (listener < 0)
    say("cannot listen on %s: %s.\nGive --http another address; port 0 takes any free one.", text,
        strerror(-listener));
  else if ((server->daemon = start_daemon(server, listener)) == NULL)
    say("cannot start the HTTP server.\nRaise the limits on threads and open files (ulimit).");
  else
    say("serving on http://%s/", text);
  free(text);
  if (server->daemon != NULL)
    return server;
  free(server);
  return NULL;
}

struct http_request *http_server_next(struct http_server *server, uint64_t time) {
  pthread_mutex_lock(&server->mutex);
  struct exchange *exchange = server->waiting;
  bool is_due = exchange != NULL && exchange->request.asked_at < time;
  if (is_due)
    server->waiting = exchange->next;
  pthread_mutex_unlock(&server->mutex);
  return is_due ? &exchange->request : NULL;
}

void http_server_reply(struct http_request *request) {
  library.MHD_resume_connection(OWNER_OF(request, struct exchange, request)->connection);
}

bool http_client_has_left(const struct http_request *request) {
  int socket = OWNER_OF(request, const struct exchange, request)->client->socket;
  return poll(&(struct pollfd){.fd = socket, .events = POLLRDHUP}, 1, 0) > 0;
}

void http_server_stop(struct http_server *server) {
  pthread_mutex_lock(&server->mutex);
  server->stopping = true;
  pthread_mutex_unlock(&server->mutex);
  for (struct http_request *request; (request = http_server_next(server, UINT64_MAX)) != NULL;) {
    http_request_refuse(request, HTTP_UNAVAILABLE, "The collector is stopping.");
    http_server_reply(request);
  }
  library.MHD_stop_daemon(server->daemon);
  free(server->connections.items);
  free(server);
}
