// A symbolized heap profile in memory: what pprof files hold and reports are made from.
// It owns its strings, which are cleaned (text_clean) and interned on the way in.
#ifndef MODEL_PROFILE_H
#define MODEL_PROFILE_H

#include "src/base/map.h"
#include "src/base/memory.h"
#include "src/model/source_line.h"

// In the order of Go's heap profiles.
enum profile_value { ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE, PROFILE_VALUE_COUNT };

// "alloc_objects" and so on.
extern const char *const profile_value_names[PROFILE_VALUE_COUNT];

struct profile_mapping {
  uint64_t start, limit, file_offset;
  const char *path, *build_id;
};

struct profile_location {
  uint64_t address;
  uint32_t mapping; // index plus one; 0 for none
  uint32_t line_count;
  const struct source_line *lines; // innermost inlined function first
};

// A label that is NULL, 0 or false is absent.
struct profile_sample {
  int64_t values[PROFILE_VALUE_COUNT];
  const uint32_t *locations; // indexes, leaf first
  uint32_t depth;
  int32_t pid;
  const char *process, *thread;
  const char *cut;    // why the stack does not reach its root
  int64_t block_size; // the label "bytes"
  bool inherited;     // allocated before this process was forked
};

struct profile {
  ARRAY(struct profile_mapping) mappings; // the main executable first
  ARRAY(struct profile_location) locations;
  ARRAY(struct profile_sample) samples;
  ARRAY(const char *) comments; // those that start with PROFILE_WARNING say what is missing
  int64_t period;               // mean bytes between samples
  int64_t time_nanos, duration_nanos;
  enum profile_value default_value;
  struct map strings, string_addresses;
};

#define PROFILE_WARNING "warning: "

bool profile_comment_is_warning(const char *comment);

// Empty, with INUSE_SPACE as the default value.
struct profile *profile_new(void);
void profile_free(struct profile *profile);

// Each copies all that its argument points to. The first two return the new index.
uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping);
uint32_t profile_add_location(struct profile *profile, const struct profile_location *location);
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);
PRINTF_LIKE(2) void profile_add_comment(struct profile *profile, const char *format, ...);

// The profile's own copy of `text`, so equal strings have equal addresses. NULL stays NULL.
const char *profile_intern(struct profile *profile, const char *text);

int64_t profile_total(const struct profile *profile, enum profile_value value);

#endif
