// The values of the options for serving, pushing and keeping profiles.
#include <fcntl.h>
#include <string.h>

#include "src/base/files.h"
#include "src/base/text.h"
#include "tools/options/values.h"

#define SHORTEST_PERIOD (100 * MILLISECOND)

enum { LARGEST_SECRET_FILE = 16 << 10, LARGEST_CERTIFICATE_FILE = 16 << 20 };

static struct output_options *const outputs = &parsed_options.collector.outputs;

static void refuse_if(const char *name, const char *problem) {
  if (problem != NULL)
    usage_error("%s: %s.", name, problem);
}

static char *file_value(const char *name, const char *path, size_t limit) {
  char *text;
  size_t size;
  int result = file_load(AT_FDCWD, path, limit, &text, &size);
  if (result != 0)
    usage_error("%s: cannot read %s: %s.", name, path, strerror(-result));
  if (strlen(text) != size)
    usage_error("%s: %s is not text. Save it as ASCII or UTF-8.", name, path);
  return text;
}

void check_period(const char *name, const char *text) {
  if (duration_value(name, text) < SHORTEST_PERIOD)
    usage_error("%s: \"%s\" is too short; 100ms is the least.", name, text);
}

void check_above_zero(const char *name, const char *text) {
  if (size_value(name, text) == 0)
    usage_error("%s: the size must be above 0.", name);
}

void read_threshold(const char *name, const char *text) {
  struct flight_options *flight = &outputs->flight;
  bool is_percent = strchr(text, '%') != NULL;
  if (is_percent ? flight->limit_threshold != 0 : flight->heap_threshold != 0)
    usage_error("%s takes one size and one percentage at most.", name);
  if (!is_percent) {
    check_above_zero(name, text);
    flight->heap_threshold = size_value(name, text);
    return;
  }
  char *end;
  flight->limit_threshold = strtod(text, &end) / 100;
  if (strcmp(end + strspn(end, " "), "%") != 0 ||
      !(flight->limit_threshold > 0 && flight->limit_threshold < 1))
    usage_error("%s: \"%s\" is not a percentage above 0 and below 100, like 90%%.", name, text);
}

void read_http(const char *name, const char *text) {
  const char *problem = http_address_parse(text, &outputs->http.address);
  if (problem != NULL)
    usage_error("%s: \"%s\" %s.", name, text, problem);
}

void read_http_token(const char *name, const char *text) {
  char *contents = file_value(name, text, LARGEST_SECRET_FILE);
  free(outputs->http.token);
  outputs->http.token = must_copy_text(text_trim(contents));
  free(contents);
  if (outputs->http.token[0] == '\0' || !text_is_clean(outputs->http.token))
    usage_error("%s: %s must hold one line, the token. Make one with: openssl rand -hex 16", name,
                text);
}

void read_push(const char *name, const char *text) {
  refuse_if(name, push_settings_set_url(&outputs->push, text));
}

void read_push_name(const char *name, const char *text) {
  refuse_if(name, push_settings_set_service(&outputs->push, text));
}

void read_push_label(const char *name, const char *text) {
  refuse_if(name, push_settings_add_label(&outputs->push, text));
}

void read_push_credentials(const char *name, const char *text) {
  char *contents = file_value(name, text, LARGEST_SECRET_FILE);
  refuse_if(name, push_settings_read_credentials(&outputs->push, contents));
  free(contents);
}

void check_certificates(const char *name, const char *text) {
  free(file_value(name, text, LARGEST_CERTIFICATE_FILE));
}

void options_complete_outputs(struct options *options, const char *program) {
  const struct http_options *http = &outputs->http;
  bool serves = http->address.any.sa_family != AF_UNSPEC, has_token = http->token != NULL;
  bool without_token = options->http_without_token;
  if (has_token && without_token)
    usage_error("give either --http-token-file or --http-no-token, not both.");
  if (!serves && (has_token || without_token))
    usage_error("--http-token-file and --http-no-token need --http.");
  if (serves && !has_token && !without_token && !http_address_is_loopback(&http->address))
    usage_error("--http: other machines could read the profiles at that address.\n"
                "Add --http-token-file FILE, or --http-no-token to let them. A bare port is on "
                "loopback.");
  if (outputs->push.url != NULL)
    refuse_if("--push", push_settings_complete(&outputs->push, program));
  else if (option_was_given("--push-"))
    usage_error("the --push-... options need --push URL.");
}
