#include "tools/ask.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/base/text.h"
#include "src/outputs/control_socket.h"

// An answer may take any time, but a collector that works on one sends an empty line each second.
enum { SILENCE_SECONDS = 10, CHUNK = 64 << 10 };

#define MAY_BE_STOPPED "It may be stopped: send it SIGCONT."

typedef ARRAY(char) byte_array;

static char *explain_connect(const char *socket, int error) {
  if (error == ENOENT || error == ECONNREFUSED)
    return must_format("no collector is listening on %s.\n"
                       "Start one with `heapprof collect` or `heapprof run`.",
                       socket);
  if (error == EAGAIN)
    return must_format("the collector on %s takes no connections.\n" MAY_BE_STOPPED, socket);
  if (error == EACCES)
    return must_format("cannot connect to %s: %s.\n"
                       "Run as the collector's user, or have it started with --allow-user.",
                       socket, strerror(error));
  return must_format("cannot connect to %s: %s.\nCheck the path given to --socket.", socket,
                     strerror(error));
}

// Returns false if the collector fell silent.
static bool read_to_end(int fd, byte_array *bytes) {
  for (;;) {
    struct pollfd wait = {.fd = fd, .events = POLLIN};
    if (poll(&wait, 1, SILENCE_SECONDS * 1000) == 0)
      return false;
    ARRAY_RESERVE(*bytes, bytes->count + CHUNK);
    ssize_t got = read(fd, bytes->items + bytes->count, CHUNK);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
      return true;
    bytes->count += got > 0 ? (size_t)got : 0;
  }
}

static struct response parse(const char *socket, const byte_array *bytes) {
  struct response response = {0};
  size_t start = 0;
  while (start < bytes->count && bytes->items[start] == '\n')
    start++;
  const char *end =
      bytes->count == 0 ? NULL : memchr(bytes->items + start, '\n', bytes->count - start);
  json_t *reply =
      end == NULL ? NULL : json_loadb(bytes->items, (size_t)(end - bytes->items), 0, NULL);
  size_t size = end == NULL ? 0 : bytes->count - (size_t)(end + 1 - bytes->items);
  const char *error = json_string_value(json_object_get(reply, "error"));
  if (error != NULL)
    response.problem = must_copy_text(error);
  else if (reply == NULL || (size_t)json_integer_value(json_object_get(reply, "size")) != size)
    response.problem = must_format("what listens on %s gave no whole answer.\n"
                                   "Check that it is a collector, and still running.",
                                   socket);
  else
    response = (struct response){NULL, json_incref(reply), must_copy(end + 1, size), size};
  json_decref(reply);
  return response;
}

struct response ask(const char *socket, json_t *request) {
  json_object_set_new(request, "version", json_integer(CONTROL_VERSION));
  char line[LONGEST_REQUEST];
  size_t length = min_u64(json_dumpb(request, line, sizeof line, JSON_COMPACT), sizeof line - 1);
  line[length++] = '\n';
  json_decref(request);

  int fd = socket_path_connect(socket);
  if (fd < 0)
    return (struct response){.problem = explain_connect(socket, -fd)};
  send(fd, line, length, MSG_NOSIGNAL);
  byte_array bytes = {0};
  struct response response = {0};
  if (read_to_end(fd, &bytes))
    response = parse(socket, &bytes);
  else
    response.problem = must_format("the collector on %s did not answer for %d s.\n" MAY_BE_STOPPED,
                                   socket, SILENCE_SECONDS);
  close(fd);
  free(bytes.items);
  return response;
}

void response_free(struct response *response) {
  free(response->problem);
  json_decref(response->reply);
  free(response->file);
}

const char *socket_from_environment(void) {
  const char *path = getenv("HEAPPROF_SOCKET");
  return path != NULL && path[0] != '\0' ? path : NULL;
}

path_list collectors_to_ask(const char *socket) {
  path_list paths = {0};
  if (socket == NULL)
    socket = socket_from_environment();
  if (socket == NULL)
    return socket_path_find_all();
  ARRAY_ADD(paths, must_copy_text(socket));
  return paths;
}

void path_list_free(path_list *paths) {
  ARRAY_EACH(path, *paths)
    free(*path);
  free(paths->items);
}

static bool has_process(const char *socket, int pid) {
  struct response response = ask(socket, json_pack("{s:s}", "request", "ps"));
  const json_t *processes = json_object_get(response.reply, "processes");
  if (response.problem != NULL)
    say("%s", response.problem);
  bool found = false;
  for (size_t i = 0; i < json_array_size(processes); i++)
    found |=
        pid == 0 || json_integer_value(json_object_get(json_array_get(processes, i), "pid")) == pid;
  response_free(&response);
  return found;
}

char *choose_collector(const char *socket, int pid) {
  path_list paths = collectors_to_ask(socket);
  char *chosen = NULL;
  size_t candidates = 0;
  ARRAY_EACH(path, paths)
    if ((paths.count == 1 || has_process(*path, pid)) && candidates++ == 0)
      chosen = must_copy_text(*path);
  if (paths.count == 0)
    say("no collector of yours is running.\n"
        "Start one with `heapprof run` or `heapprof collect`, or name one with --socket.");
  else if (candidates == 0 && pid != 0)
    say("no collector of yours knows a running process %d.\n`heapprof ps` lists those they do.",
        pid);
  else if (candidates != 1)
    say("%zu collectors of yours are running.\n"
        "Choose with -p PID or --socket PATH; `heapprof ps` lists both.",
        paths.count);
  path_list_free(&paths);
  if (candidates == 1)
    return chosen;
  free(chosen);
  return NULL;
}
