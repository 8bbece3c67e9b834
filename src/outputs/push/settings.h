// Where profiles are pushed, under what name, and with which credentials.
#ifndef OUTPUTS_PUSH_SETTINGS_H
#define OUTPUTS_PUSH_SETTINGS_H

#include "src/base/memory.h"

enum push_credential { PUSH_TOKEN, PUSH_USER, PUSH_PASSWORD, PUSH_TENANT, PUSH_CREDENTIAL_COUNT };

struct push_settings {
  char *url; // of the ingest endpoint; NULL not to push
  char *service;
  ARRAY(const char *) labels; // "key=value"
  uint64_t period;
  const char *ca_file;
  char *credentials[PUSH_CREDENTIAL_COUNT];
};

// Each of these returns NULL, or what is wrong, in words that quote nothing of the input.
const char *push_settings_set_url(struct push_settings *settings, const char *url);
const char *push_settings_set_service(struct push_settings *settings, const char *name);
const char *push_settings_add_label(struct push_settings *settings, const char *label);

// Takes lines of NAME=VALUE, with the names of the environment variables. Cuts up `text`.
const char *push_settings_read_credentials(struct push_settings *settings, char *text);

// Fills in what is still unset from the environment and from `program`, and checks the whole.
// Removes the credentials from the environment, so that a profiled command does not inherit them.
const char *push_settings_complete(struct push_settings *settings, const char *program);

// "service{key=value,...}". The caller frees it.
char *push_settings_series(const struct push_settings *settings);

#endif
