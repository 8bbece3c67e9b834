#include "src/outputs/http/request.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "src/base/memory.h"

enum { MOST_SECONDS = 3600 };

bool http_request_refuse(struct http_request *request, enum http_status status, const char *format,
                         ...) {
  char line[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  char *body = must_format("%s\n", line);
  request->answer = (struct answer){status, "text/plain; charset=utf-8", body, strlen(body)};
  return false;
}

// Leaves `*number` alone if the parameter is absent or empty, as Go does.
static bool read_positive(const char *text, uint64_t most, uint64_t *number) {
  if (text == NULL || text[0] == '\0')
    return true;
  *number = strtoull(text, NULL, 10);
  return text[strspn(text, "0123456789")] == '\0' && *number >= 1 && *number <= most;
}

static bool read_parameters(struct http_request *request, parameter_finder *find,
                            void *connection) {
  uint64_t pid = 0, seconds = 0;
  const char *debug = find(connection, "debug");
  if (!read_positive(find(connection, "pid"), INT32_MAX, &pid))
    return http_request_refuse(request, HTTP_BAD_REQUEST, "pid must be a process id.");
  if (!read_positive(find(connection, "seconds"), MOST_SECONDS, &seconds))
    return http_request_refuse(request, HTTP_BAD_REQUEST,
                               "seconds must be a whole number from 1 to %d.", MOST_SECONDS);
  if (debug != NULL && debug[strspn(debug, "0")] != '\0')
    return http_request_refuse(request, HTTP_BAD_REQUEST,
                               "There is no text form. Leave out debug, or open / in a browser.");
  request->pid = (int32_t)pid;
  request->span = request->page == PAGE_REPORT ? 0 : seconds * SECOND;
  return true;
}

bool http_request_parse(struct http_request *request, const char *path, parameter_finder *find,
                        void *connection) {
  static const char *const paths[] = {
      [PAGE_HEAP] = "/debug/pprof/heap",
      [PAGE_ALLOCS] = "/debug/pprof/allocs",
      [PAGE_MAPPED] = "/debug/pprof/mapped",
      [PAGE_METRICS] = "/metrics",
      [PAGE_REPORT] = "/",
  };
  for (size_t page = 0; page < COUNT_OF(paths); page++) {
    if (strcmp(path, paths[page]) == 0) {
      request->page = page;
      return page == PAGE_METRICS || read_parameters(request, find, connection);
    }
  }
  return http_request_refuse(request, HTTP_NOT_FOUND,
                             "heapprof serves /, /debug/pprof/heap, /debug/pprof/allocs, "
                             "/debug/pprof/mapped and /metrics.");
}
