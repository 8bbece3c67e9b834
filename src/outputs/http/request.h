// What an HTTP request asks for, and its answer.
#ifndef OUTPUTS_HTTP_REQUEST_H
#define OUTPUTS_HTTP_REQUEST_H

#include "src/common/basics.h"

enum http_status {
  HTTP_OK = 200,
  HTTP_BAD_REQUEST = 400,
  HTTP_UNAUTHORIZED = 401,
  HTTP_FORBIDDEN = 403,
  HTTP_NOT_FOUND = 404,
  HTTP_BAD_METHOD = 405,
  HTTP_TOO_LARGE = 413,
  HTTP_UNAVAILABLE = 503,
};

enum http_page { PAGE_HEAP, PAGE_ALLOCS, PAGE_MAPPED, PAGE_METRICS, PAGE_REPORT };

struct answer {
  enum http_status status; // 0 until there is one
  const char *content_type;
  void *body; // owned
  size_t size;
};

struct http_request {
  enum http_page page;
  int32_t pid;   // 0 for all
  uint64_t span; // over which to take a difference; 0 for none
  uint64_t asked_at;
  struct answer answer;
};

// NULL if the request has no such parameter.
typedef const char *parameter_finder(void *connection, const char *name);

// Returns false, with the refusal as the answer, if it is not a request that we take.
bool http_request_parse(struct http_request *request, const char *path, parameter_finder *find,
                        void *connection);

// Answers with a line of plain text. Returns false, for callers that do.
__attribute__((format(printf, 3, 4))) bool
http_request_refuse(struct http_request *request, enum http_status status, const char *format, ...);

#endif
