#include "src/outputs/control_socket.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include "src/base/clock.h"
#include "src/base/files.h"

#define TIME_TO_ASK (5 * SECOND)
#define HEARTBEAT_PERIOD SECOND
#define TIME_TO_READ (30 * SECOND)

static void park(struct client *client, enum client_state state) {
  if (client->socket.fd >= 0)
    client->parked_fd = loop_release(client->set->loop, &client->socket);
  client->state = state;
}

static void on_writable(struct watcher *watcher) {
  struct client *client = OWNER_OF(watcher, struct client, socket);
  ssize_t sent = send(watcher->fd, client->bytes.items + client->bytes_sent,
                      client->bytes.count - client->bytes_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 ? errno != EAGAIN : (client->bytes_sent += (size_t)sent) == client->bytes.count)
    park(client, CLIENT_GONE);
}

static void append(struct client *client, const void *data, size_t size) {
  ARRAY_RESERVE(client->bytes, client->bytes.count + size);
  memcpy(client->bytes.items + client->bytes.count, data, size);
  client->bytes.count += size;
}

void client_reply(struct client *client, json_t *reply, const void *file, size_t size) {
  json_object_set_new(reply, "version", json_integer(CONTROL_VERSION));
  if (file != NULL)
    json_object_set_new(reply, "size", json_integer((json_int_t)size));
  char *line = json_dumps(reply, JSON_COMPACT);
  client->bytes.count = 0;
  if (line != NULL)
    append(client, line, strlen(line));
  append(client, "\n", 1);
  if (file != NULL)
    append(client, file, size);
  free(line);
  json_decref(reply);

  park(client, CLIENT_GONE);
  int fd = client->parked_fd;
  client->parked_fd = -1;
  if (loop_watch(client->set->loop, &client->socket, fd, EPOLLOUT, on_writable)) {
    client->state = CLIENT_READING;
    client->deadline = clock_now() + TIME_TO_READ;
    on_writable(&client->socket);
  }
}

void client_reply_error(struct client *client, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  json_t *message = json_vsprintf(format, arguments);
  va_end(arguments);
  client_reply(client, json_pack("{s:o}", "error", message), NULL, 0);
}

// Lets the client tell a busy collector from a frozen one.
static void send_heartbeat(struct client *client, uint64_t now) {
  send(client->parked_fd, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  client->heartbeat_at = now + HEARTBEAT_PERIOD;
}

// A client that has only shut down its writing side has not left.
static bool has_left(const struct client *client) {
  return poll(&(struct pollfd){.fd = client->parked_fd}, 1, 0) > 0;
}

static void parse_request(struct client *client) {
  client->request =
      json_loadb(client->bytes.items, client->bytes.count, JSON_DISABLE_EOF_CHECK, NULL);
  if (!json_is_object(client->request)) {
    client_reply_error(client, "the request is not a JSON object.");
  } else if (json_integer_value(json_object_get(client->request, "version")) != CONTROL_VERSION) {
    client_reply_error(client,
                       "the collector is of another version.\nUse the same heapprof for both.");
  } else {
    park(client, CLIENT_WAITING);
    send_heartbeat(client, clock_now());
  }
}

static void on_readable(struct watcher *watcher) {
  struct client *client = OWNER_OF(watcher, struct client, socket);
  char chunk[LONGEST_REQUEST];
  ssize_t got = recv(watcher->fd, chunk, sizeof chunk, MSG_DONTWAIT);
  if (got <= 0) {
    if (got == 0 || errno != EAGAIN)
      park(client, CLIENT_GONE);
    return;
  }
  append(client, chunk, (size_t)got);
  if (client->bytes.count > LONGEST_REQUEST)
    client_reply_error(client, "the request is above the limit of %d bytes.", LONGEST_REQUEST);
  else if (memchr(chunk, '\n', (size_t)got) != NULL)
    parse_request(client);
}

void client_set_add(struct client_set *set, int socket, const struct credentials *credentials,
                    bool admitted) {
  size_t of_same_user = 0;
  ARRAY_EACH(other, set->clients)
    of_same_user += (*other)->uid == credentials->uid && (*other)->state != CLIENT_GONE;
  struct client *client = NEW(struct client);
  client->set = set;
  client->parked_fd = -1;
  client->uid = credentials->uid;
  client->sees_everyone = reader_is_trusted(credentials);
  client->deadline = clock_now() + TIME_TO_ASK;
  ARRAY_ADD(set->clients, client);
  if (!loop_watch(set->loop, &client->socket, socket, EPOLLIN, on_readable))
    client->state = CLIENT_GONE;
  else if (!admitted)
    client_reply_error(client,
                       "the collector does not admit user %u.\n"
                       "Ask its owner to start it with --allow-user.",
                       credentials->uid);
  else if (of_same_user >= MOST_CLIENTS_PER_USER)
    client_reply_error(client, "the collector is at its limit of %d requests at once.\nTry again.",
                       MOST_CLIENTS_PER_USER);
}

static bool is_alike_under_way(const struct client_set *set, const struct client *client) {
  ARRAY_EACH(other, set->clients)
    if ((*other)->state == CLIENT_BEING_SERVED &&
        json_equal(json_object_get((*other)->request, "request"),
                   json_object_get(client->request, "request")))
      return true;
  return false;
}

struct client *client_set_next_waiting(struct client_set *set) {
  ARRAY_EACH(item, set->clients) {
    struct client *client = *item;
    if (client->state != CLIENT_WAITING || (!set->is_ending && is_alike_under_way(set, client)))
      continue;
    client->state = has_left(client) ? CLIENT_GONE : CLIENT_BEING_SERVED;
    if (client->state == CLIENT_BEING_SERVED)
      return client;
  }
  return NULL;
}

static void free_client(struct client *client) {
  park(client, CLIENT_GONE);
  descriptor_close(&client->parked_fd);
  json_decref(client->request);
  free(client->bytes.items);
  free(client);
}

void client_set_tidy(struct client_set *set, uint64_t now) {
  size_t kept = 0;
  ARRAY_EACH(item, set->clients) {
    struct client *client = *item;
    if (client->state == CLIENT_WAITING && has_left(client))
      client->state = CLIENT_GONE;
    if ((client->state == CLIENT_WAITING || client->state == CLIENT_BEING_SERVED) &&
        now >= client->heartbeat_at)
      send_heartbeat(client, now);
    if (client->state == CLIENT_GONE || (client->socket.fd >= 0 && now > client->deadline))
      free_client(client);
    else
      set->clients.items[kept++] = client;
  }
  set->clients.count = kept;
}

void client_set_close(struct client_set *set) {
  ARRAY_EACH(client, set->clients)
    free_client(*client);
  free(set->clients.items);
}
