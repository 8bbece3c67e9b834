#include "src/outputs/push/settings.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/base/text.h"

#define DEFAULT_PERIOD (15 * SECOND)
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS WORD_CHARACTERS "/-"

// Pyroscope accepts 30 labels, including those that it and heapprof add.
enum { MOST_LABELS = 16, LONGEST_KEY = 1024, LONGEST_VALUE = 2048 };

static const char *const variables[PUSH_CREDENTIAL_COUNT] = {
    [PUSH_TOKEN] = "HEAPPROF_PUSH_TOKEN",
    [PUSH_USER] = "HEAPPROF_PUSH_USER",
    [PUSH_PASSWORD] = "HEAPPROF_PUSH_PASSWORD",
    [PUSH_TENANT] = "HEAPPROF_PUSH_TENANT",
};

static void replace(char **text, char *by) {
  free(*text);
  *text = by;
}

const char *push_settings_set_url(struct push_settings *settings, const char *url) {
  static const char endpoint[] = "/ingest";
  if (strchr(url, '@') != NULL)
    return "the URL holds credentials, which every user could read with ps. Put them in "
           "HEAPPROF_PUSH_USER and HEAPPROF_PUSH_PASSWORD, or in a --push-credentials file";
  bool has_scheme = strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0;
  const char *host = has_scheme ? strchr(url, '/') + 2 : "";
  if (strcspn(host, "/:") == 0 || strpbrk(url, "?# ") != NULL || !text_is_clean(url))
    return "write the URL like http://localhost:4040, with no query";
  size_t length = strlen(url), suffix = strlen(endpoint);
  while (url[length - 1] == '/')
    length--;
  if (url + length > host + suffix && memcmp(url + length - suffix, endpoint, suffix) == 0)
    length -= suffix;
  replace(&settings->url, must_format("%.*s%s", (int)length, url, endpoint));
  return NULL;
}

const char *push_settings_set_service(struct push_settings *settings, const char *name) {
  size_t length = strspn(name, SERVICE_CHARACTERS);
  if (length == 0 || length > LONGEST_VALUE || name[length] != '\0')
    return "a service name is up to 2048 letters, digits and _ . / -";
  replace(&settings->service, must_copy_text(name));
  return NULL;
}

// `key` ends with its "=".
static bool has_label(const struct push_settings *settings, const char *key, size_t length) {
  ARRAY_EACH(label, settings->labels)
    if (strncmp(*label, key, length) == 0)
      return true;
  return false;
}

const char *push_settings_add_label(struct push_settings *settings, const char *label) {
  size_t key = strspn(label, WORD_CHARACTERS);
  if (key == 0 || key > LONGEST_KEY || label[key] != '=' || strspn(label, "0123456789.") > 0 ||
      strncmp(label, "__", 2) == 0)
    return "write a label like region=eu, with a key of letters, digits, _ and . that starts "
           "with a letter";
  const char *value = label + key + 1;
  if (value[0] == '\0' || strlen(value) > LONGEST_VALUE || strpbrk(value, ",{}") != NULL ||
      !text_is_clean(value))
    return "a value is 1 to 2048 bytes of text without , { or }. For more labels, repeat the flag";
  if (strncmp(label, "service_name=", key + 1) == 0 || strncmp(label, "process=", key + 1) == 0)
    return "heapprof sets that label itself; --push-name sets service_name";
  if (has_label(settings, label, key + 1))
    return "that key is given twice";
  if (settings->labels.count == MOST_LABELS)
    return "16 labels are the limit";
  ARRAY_ADD(settings->labels, label);
  return NULL;
}

static char *unquote(char *value) {
  size_t length = strlen(value);
  if (length < 2 || (value[0] != '"' && value[0] != '\'') || value[length - 1] != value[0])
    return value;
  value[length - 1] = '\0';
  return value + 1;
}

const char *push_settings_read_credentials(struct push_settings *settings, char *text) {
  while (text != NULL) {
    char *value = text_trim(strsep(&text, "\n"));
    if (value[0] == '\0' || value[0] == '#')
      continue;
    const char *name = text_trim(strsep(&value, "="));
    size_t i = 0;
    while (i < PUSH_CREDENTIAL_COUNT && strcmp(name, variables[i]) != 0)
      i++;
    if (value == NULL || i == PUSH_CREDENTIAL_COUNT)
      return "each line must be NAME=VALUE, where NAME is HEAPPROF_PUSH_TOKEN, HEAPPROF_PUSH_USER, "
             "HEAPPROF_PUSH_PASSWORD or HEAPPROF_PUSH_TENANT";
    replace(&settings->credentials[i], must_copy_text(unquote(text_trim(value))));
  }
  return NULL;
}

static const char *complete_credentials(char **credentials) {
  for (size_t i = 0; i < PUSH_CREDENTIAL_COUNT; i++) {
    if (credentials[i] == NULL && getenv(variables[i]) != NULL) {
      char *value = must_copy_text(getenv(variables[i]));
      credentials[i] = must_copy_text(text_trim(value));
      free(value);
    }
    unsetenv(variables[i]);
    if (credentials[i] != NULL && credentials[i][0] == '\0')
      replace(&credentials[i], NULL);
    if (credentials[i] != NULL && strpbrk(credentials[i], "\r\n") != NULL)
      return "a credential or the tenant has a line break in it";
  }
  if ((credentials[PUSH_USER] == NULL) != (credentials[PUSH_PASSWORD] == NULL))
    return "set both HEAPPROF_PUSH_USER and HEAPPROF_PUSH_PASSWORD, or neither";
  if (credentials[PUSH_USER] != NULL && credentials[PUSH_TOKEN] != NULL)
    return "set either HEAPPROF_PUSH_TOKEN or a user and password, not both";
  return NULL;
}

static char *make_safe(char *name) {
  for (char *c = name; *(c += strspn(c, SERVICE_CHARACTERS)) != '\0';)
    *c = '_';
  return name;
}

const char *push_settings_complete(struct push_settings *settings, const char *program) {
  if (settings->period == 0)
    settings->period = DEFAULT_PERIOD;
  if (settings->service == NULL)
    settings->service = make_safe(must_copy_text(program));
  return complete_credentials(settings->credentials);
}

char *push_settings_series(const struct push_settings *settings) {
  static const char instance[] = "instance=";
  char *series = NULL, host[HOST_NAME_MAX + 1] = "unknown";
  size_t size;
  FILE *out = must_open_text(&series, &size);
  fprintf(out, "%s{", settings->service);
  ARRAY_EACH(label, settings->labels)
    fprintf(out, "%s,", *label);
  // Without it, the live heaps of several machines would be taken for one series.
  gethostname(host, sizeof host);
  if (!has_label(settings, instance, strlen(instance)))
    fprintf(out, "%s%s,", instance, make_safe(host));
  must_close_text(out);
  series[size - 1] = '}';
  return series;
}
