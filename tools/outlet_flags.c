#include "tools/outlet_flags.h"

#include <fcntl.h>
#include <string.h>

#include "src/base/files.h"
#include "src/base/text.h"
#include "tools/command.h"

#define SHORTEST_PERIOD (100 * MILLISECOND)

enum { LARGEST_SECRET_FILE = 16 << 10, LARGEST_CERTIFICATE_FILE = 16 << 20 };

static char *file_argument(const char *option, const char *path, size_t limit) {
  char *text;
  size_t size;
  int result = file_load(AT_FDCWD, path, limit, &text, &size);
  if (result != 0)
    usage_error("%s: cannot read %s: %s.", option, path, strerror(-result));
  if (strlen(text) != size)
    usage_error("%s: %s is not text. Save it as ASCII or UTF-8.", option, path);
  return text;
}

static char *token_argument(const char *option, const char *path) {
  char *text = file_argument(option, path, LARGEST_SECRET_FILE);
  char *token = must_copy_text(text_trim(text));
  free(text);
  if (token[0] == '\0' || !text_is_clean(token))
    usage_error("%s: %s must hold one line, the token. Make one with: openssl rand -hex 16", option,
                path);
  return token;
}

static uint64_t period_argument(const char *option, const char *text) {
  uint64_t period = duration_argument(option, text);
  if (period < SHORTEST_PERIOD)
    usage_error("%s: \"%s\" is too short; 100ms is the least.", option, text);
  return period;
}

static uint64_t positive_size_argument(const char *option, const char *text) {
  uint64_t size = size_argument(option, text);
  if (size == 0)
    usage_error("%s: the size must be above 0.", option);
  return size;
}

static void take_threshold(struct flight_options *flight, const char *text) {
  bool is_percent = strchr(text, '%') != NULL;
  if (is_percent ? flight->limit_threshold != 0 : flight->heap_threshold != 0)
    usage_error("--dump-at takes one size and one percentage at most.");
  if (!is_percent) {
    flight->heap_threshold = positive_size_argument("--dump-at", text);
    return;
  }
  char *end;
  flight->limit_threshold = strtod(text, &end) / 100;
  if (strcmp(end + strspn(end, " "), "%") != 0 ||
      !(flight->limit_threshold > 0 && flight->limit_threshold < 1))
    usage_error("--dump-at: \"%s\" is not a percentage above 0 and below 100, like 90%%.", text);
}

static void refuse_if(const char *option, const char *problem) {
  if (problem != NULL)
    usage_error("%s: %s.", option, problem);
}

static void take_push_detail(struct push_settings *push, int option, const char *value) {
  if (option == FLAG_PUSH_EVERY) {
    push->period = period_argument("--push-every", value);
  } else if (option == FLAG_PUSH_NAME) {
    refuse_if("--push-name", push_settings_set_service(push, value));
  } else if (option == FLAG_PUSH_LABEL) {
    refuse_if("--push-label", push_settings_add_label(push, value));
  } else if (option == FLAG_PUSH_CA) {
    free(file_argument("--push-ca", value, LARGEST_CERTIFICATE_FILE));
    push->ca_file = value;
  } else {
    char *text = file_argument("--push-credentials", value, LARGEST_SECRET_FILE);
    refuse_if("--push-credentials", push_settings_read_credentials(push, text));
    free(text);
  }
}

void outlet_flags_take(struct outlet_flags *flags, struct output_options *options, int option,
                       const char *value) {
  const char *problem;
  switch (option) {
  case FLAG_HTTP:
    if ((problem = http_address_parse(value, &options->http.address)) != NULL)
      usage_error("--http: \"%s\" %s.", value, problem);
    break;
  case FLAG_HTTP_TOKEN_FILE:
    free(options->http.token);
    options->http.token = token_argument("--http-token-file", value);
    break;
  case FLAG_HTTP_NO_TOKEN:
    flags->without_token = true;
    break;
  case FLAG_EVERY:
    options->flight.period = period_argument("--every", value);
    break;
  case FLAG_KEEP:
    options->flight.keep = positive_size_argument("--keep", value);
    break;
  case FLAG_DUMP_AT:
    take_threshold(&options->flight, value);
    break;
  case FLAG_PUSH:
    refuse_if("--push", push_settings_set_url(&options->push, value));
    break;
  default:
    flags->has_push_detail = true;
    take_push_detail(&options->push, option, value);
  }
}

void outlet_flags_complete(const struct outlet_flags *flags, struct output_options *options,
                           const char *program) {
  const struct http_options *http = &options->http;
  bool serves = http->address.any.sa_family != AF_UNSPEC, has_token = http->token != NULL;
  if (has_token && flags->without_token)
    usage_error("give either --http-token-file or --http-no-token, not both.");
  if (!serves && (has_token || flags->without_token))
    usage_error("--http-token-file and --http-no-token need --http.");
  if (serves && !has_token && !flags->without_token && !http_address_is_loopback(&http->address))
    usage_error("--http: other machines could read the profiles at that address.\n"
                "Add --http-token-file FILE, or --http-no-token to let them. A bare port is on "
                "loopback.");
  if (options->push.url != NULL)
    refuse_if("--push", push_settings_complete(&options->push, program));
  else if (flags->has_push_detail)
    usage_error("the --push-... options need --push URL.");
}

void output_options_free(struct output_options *options) {
  free(options->http.token);
  push_settings_free(&options->push);
}
