#include "src/model/profile.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "src/base/text.h"
#include "src/common/hash.h"

const char *const profile_value_names[PROFILE_VALUE_COUNT] = {"alloc_objects", "alloc_space",
                                                              "inuse_objects", "inuse_space"};

struct profile *profile_new(void) {
  struct profile *profile = NEW(struct profile);
  profile->default_value = INUSE_SPACE;
  return profile;
}

void profile_free(struct profile *profile) {
  if (profile == NULL)
    return;
  ARRAY_EACH(location, profile->locations)
    free((void *)location->lines);
  ARRAY_EACH(sample, profile->samples)
    free((void *)sample->locations);
  char *text;
  MAP_EACH(text, &profile->strings)
    free(text);
  map_clear(&profile->strings);
  map_clear(&profile->string_addresses);
  free(profile->mappings.items);
  free(profile->locations.items);
  free(profile->samples.items);
  free(profile->comments.items);
  free(profile);
}

static bool same_text(const void *item, const void *key) {
  return strcmp(item, key) == 0;
}

static const char *find_text(const struct profile *profile, const char *text) {
  return map_find(&profile->strings, hash_bytes(text, strlen(text)), same_text, text);
}

const char *profile_intern(struct profile *profile, const char *text) {
  if (text == NULL || map_find(&profile->string_addresses, hash_mix((uintptr_t)text), NULL, NULL))
    return text;
  const char *known = find_text(profile, text);
  if (known != NULL)
    return known;
  char *clean = text_clean(text);
  if ((known = find_text(profile, clean)) != NULL) {
    free(clean);
    return known;
  }
  map_add(&profile->strings, hash_bytes(clean, strlen(clean)), clean);
  map_add(&profile->string_addresses, hash_mix((uintptr_t)clean), clean);
  return clean;
}

static const char *intern_or_empty(struct profile *profile, const char *text) {
  return profile_intern(profile, text == NULL ? "" : text);
}

static const char *intern_label(struct profile *profile, const char *text) {
  return text == NULL || *text == '\0' ? NULL : profile_intern(profile, text);
}

uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping) {
  struct profile_mapping copy = *mapping;
  copy.path = intern_or_empty(profile, copy.path);
  copy.build_id = intern_or_empty(profile, copy.build_id);
  ARRAY_ADD(profile->mappings, copy);
  return (uint32_t)profile->mappings.count - 1;
}

uint32_t profile_add_location(struct profile *profile, const struct profile_location *location) {
  struct source_line *lines = must_copy(location->lines, location->line_count * sizeof *lines);
  for (uint32_t i = 0; i < location->line_count; i++) {
    lines[i].function = intern_or_empty(profile, lines[i].function);
    lines[i].system_name = intern_or_empty(profile, lines[i].system_name);
    lines[i].file = intern_or_empty(profile, lines[i].file);
  }
  struct profile_location copy = *location;
  copy.lines = lines;
  ARRAY_ADD(profile->locations, copy);
  return (uint32_t)profile->locations.count - 1;
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample) {
  struct profile_sample copy = *sample;
  copy.locations = must_copy(sample->locations, sample->depth * sizeof *sample->locations);
  copy.process = intern_label(profile, copy.process);
  copy.thread = intern_label(profile, copy.thread);
  copy.cut = intern_label(profile, copy.cut);
  ARRAY_ADD(profile->samples, copy);
}

void profile_add_comment(struct profile *profile, const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  const char *comment = profile_intern(profile, length < 0 ? format : text);
  ARRAY_ADD(profile->comments, comment);
  if (length >= 0)
    free(text);
}

int64_t profile_total(const struct profile *profile, enum profile_value value) {
  uint64_t total = 0; // unsigned, so that a forged file cannot overflow it
  ARRAY_EACH(sample, profile->samples)
    total += (uint64_t)sample->values[value];
  return (int64_t)total;
}

bool profile_comment_is_warning(const char *comment) {
  return strncmp(comment, PROFILE_WARNING, strlen(PROFILE_WARNING)) == 0;
}
