#include "src/outputs/push/target.h"

#include <curl/curl.h>
#include <string.h>

#include "src/base/clock.h"
#include "src/base/shared_library.h"
#include "src/base/text.h"

enum { UPLOAD_SECONDS = 10, QUOTED_REPLY = 200 };

#define CURL_FUNCTIONS(X)                                                                          \
  X(curl_easy_init)                                                                                \
  X(curl_easy_setopt)                                                                              \
  X(curl_easy_perform)                                                                             \
  X(curl_easy_getinfo)                                                                             \
  X(curl_easy_strerror)                                                                            \
  X(curl_easy_escape)                                                                              \
  X(curl_easy_cleanup)                                                                             \
  X(curl_free)                                                                                     \
  X(curl_slist_append)                                                                             \
  X(curl_slist_free_all)

static struct { CURL_FUNCTIONS(LIBRARY_POINTER) } library;

// The parentheses stop curl's macros of the same names from expanding.
#define SET(target, option, value) (library.curl_easy_setopt)((target)->curl, option, value)
#define GET(target, what, result) (library.curl_easy_getinfo)((target)->curl, what, result)

struct push_target {
  const struct push_settings *settings;
  const _Atomic uint64_t *deadline;
  CURL *curl;
  struct curl_slist *headers;
  char *url; // all but the times
  char reply[QUOTED_REPLY + 1];
};

static size_t keep_reply(char *data, size_t size, size_t count, void *context) {
  struct push_target *target = context;
  strncat(target->reply, data, min_u64(size * count, QUOTED_REPLY - strlen(target->reply)));
  return size * count;
}

static int is_past_deadline(void *context, __attribute__((unused)) curl_off_t to_receive,
                            __attribute__((unused)) curl_off_t received,
                            __attribute__((unused)) curl_off_t to_send,
                            __attribute__((unused)) curl_off_t sent) {
  return clock_now() > *((struct push_target *)context)->deadline;
}

static curl_socket_t open_socket(__attribute__((unused)) void *context,
                                 __attribute__((unused)) curlsocktype purpose,
                                 struct curl_sockaddr *address) {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static void add_header(struct push_target *target, const char *start, const char *value) {
  if (value == NULL)
    return;
  char *line = must_format("%s%s", start, value);
  target->headers = library.curl_slist_append(target->headers, line);
  free(line);
}

// Redirects are not followed, so the credentials go nowhere else.
static void configure(struct push_target *target) {
  const struct push_settings *settings = target->settings;
  char *const *secrets = settings->credentials;
  add_header(target, "Content-Type: ", "application/octet-stream");
  add_header(target, "Expect:", "");
  add_header(target, "Authorization: Bearer ", secrets[PUSH_TOKEN]);
  add_header(target, "X-Scope-OrgID: ", secrets[PUSH_TENANT]);
  SET(target, CURLOPT_HTTPHEADER, target->headers);
  if (secrets[PUSH_USER] != NULL) {
    SET(target, CURLOPT_USERNAME, secrets[PUSH_USER]);
    SET(target, CURLOPT_PASSWORD, secrets[PUSH_PASSWORD]);
  }
  if (settings->ca_file != NULL)
    SET(target, CURLOPT_CAINFO, settings->ca_file);
  SET(target, CURLOPT_USERAGENT, "heapprof/" HEAPPROF_VERSION);
  SET(target, CURLOPT_NOSIGNAL, 1L);
  SET(target, CURLOPT_TIMEOUT, (long)UPLOAD_SECONDS);
  SET(target, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  SET(target, CURLOPT_WRITEFUNCTION, keep_reply);
  SET(target, CURLOPT_WRITEDATA, target);
  SET(target, CURLOPT_XFERINFOFUNCTION, is_past_deadline);
  SET(target, CURLOPT_XFERINFODATA, target);
  SET(target, CURLOPT_NOPROGRESS, 0L);
}

struct push_target *push_target_open(const struct push_settings *settings,
                                     const _Atomic uint64_t *deadline) {
  static const char *const symbols[] = {CURL_FUNCTIONS(LIBRARY_SYMBOL) NULL};
  static const struct shared_library file = {"libcurl.so.4", "libcurl4", "--push", symbols};
  if (!shared_library_load(&file, &library))
    return NULL;
  CURL *curl = library.curl_easy_init();
  if (curl == NULL) {
    say("libcurl could not start.\nCheck that the curl command works here.");
    return NULL;
  }
  struct push_target *target = NEW(struct push_target);
  *target = (struct push_target){.settings = settings, .deadline = deadline, .curl = curl};
  char *series = push_settings_series(settings);
  char *escaped = library.curl_easy_escape(curl, series, 0);
  target->url = must_format("%s?format=pprof&spyName=heapprof&name=%s", settings->url, escaped);
  library.curl_free(escaped);
  free(series);
  configure(target);
  return target;
}

void push_target_close(struct push_target *target) {
  library.curl_easy_cleanup(target->curl);
  library.curl_slist_free_all(target->headers);
  free(target->url);
  free(target);
}

// A server may echo our headers in any encoding, so once we send a secret it is never quoted.
static void describe_status(struct push_target *target, long status, struct upload_result *result) {
  char *const *secrets = target->settings->credentials;
  target->reply[strcspn(target->reply, "\r\n")] = '\0';
  bool quotes = target->reply[0] != '\0' && !secrets[PUSH_TOKEN] && !secrets[PUSH_PASSWORD];
  snprintf(result->problem, sizeof result->problem, "it answered %ld%s%s%s", status,
           status == 401 || status == 403 ? " (check the credentials and the tenant)" : "",
           quotes ? ": " : "", quotes ? target->reply : "");
}

struct upload_result push_target_upload(struct push_target *target, const struct upload *upload) {
  char *url = must_format("%s&from=%lu&until=%lu", target->url, upload->from / SECOND,
                          (upload->until + SECOND - 1) / SECOND);
  SET(target, CURLOPT_URL, url);
  free(url);
  SET(target, CURLOPT_POSTFIELDSIZE, (long)upload->size);
  SET(target, CURLOPT_POSTFIELDS, upload->profile);
  target->reply[0] = '\0';
  struct upload_result result = {.outcome = UPLOAD_WORTH_RETRYING};
  CURLcode code = library.curl_easy_perform(target->curl);
  if (code != CURLE_OK) {
    snprintf(result.problem, sizeof result.problem, "%s",
             code == CURLE_ABORTED_BY_CALLBACK ? "it did not answer in time"
                                               : library.curl_easy_strerror(code));
    return result;
  }
  long status = 0;
  curl_off_t seconds = 0;
  GET(target, CURLINFO_RESPONSE_CODE, &status);
  GET(target, CURLINFO_RETRY_AFTER, &seconds);
  result.retry_after = seconds > 0 ? min_u64((uint64_t)seconds, UINT32_MAX) * SECOND : 0;
  if (status / 100 == 2)
    result.outcome = UPLOAD_ACCEPTED;
  // Pyroscope answers 422 for a bad profile, but also while one of its own parts restarts.
  else if (status != 408 && status != 422 && status != 429 && status < 500)
    result.outcome = UPLOAD_REFUSED;
  describe_status(target, status, &result);
  return result;
}
