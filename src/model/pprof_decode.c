#include <limits.h>
#include <profile.pb-c.h>
#include <stdio.h>

#include "src/base/gzip.h"
#include "src/base/text.h"
#include "src/common/hash.h"
#include "src/model/arena.h"
#include "src/model/pprof.h"

// A small file can describe a huge profile, so the parsed size and the frames have limits too.
#define PARSED_LIMIT ((size_t)2 << 30)
#define FRAME_LIMIT UINT64_C(200000000)
// Keeps every sum and difference of values within 64 bits.
#define TOTAL_LIMIT (UINT64_C(1) << 61)

struct decoder {
  struct arena arena;
  bool too_large;
  const Pprof__Profile *in;
  struct profile *out;
  const char **strings;
  int columns[PROFILE_VALUE_COUNT];          // where each value is in a sample, or -1
  struct map mappings, functions, locations; // from id to index plus one
  uint64_t frames, totals[PROFILE_VALUE_COUNT];
  char *problem;
};

static void *allocate(void *context, size_t size) {
  struct decoder *decoder = context;
  decoder->too_large |= size > PARSED_LIMIT || decoder->arena.total + size > PARSED_LIMIT;
  return decoder->too_large ? NULL : arena_alloc(&decoder->arena, size, 1);
}

static void keep(__attribute__((unused)) void *context, __attribute__((unused)) void *memory) {}

static void damaged(struct decoder *decoder, const char *how) {
  if (decoder->problem == NULL)
    decoder->problem = must_format("it is a damaged or truncated profile: %s", how);
}

static const char *string(struct decoder *decoder, int64_t index) {
  if ((uint64_t)index < decoder->in->n_strings)
    return decoder->strings[index];
  damaged(decoder, "a name is missing from the string table");
  return "";
}

static void define_id(struct decoder *decoder, struct map *ids, uint64_t id, size_t index) {
  if (id == 0 || map_find(ids, hash_mix(id), NULL, NULL) != NULL)
    damaged(decoder, "an id is zero or used twice");
  else
    map_add(ids, hash_mix(id), (void *)(index + 1));
}

// The index plus one, or 0.
static uint32_t find_id(struct decoder *decoder, const struct map *ids, uint64_t id) {
  uintptr_t found = (uintptr_t)map_find(ids, hash_mix(id), NULL, NULL);
  if (found == 0)
    damaged(decoder, "it refers to a frame that it does not hold");
  return (uint32_t)found;
}

static void decode_header(struct decoder *decoder) {
  // tcmalloc's profiles call what is live "objects" and "space".
  static const char *const aliases[PROFILE_VALUE_COUNT] = {"alloc_objects", "alloc_space",
                                                           "objects", "space"};
  const Pprof__Profile *in = decoder->in;
  for (int value = 0; value < PROFILE_VALUE_COUNT; value++) {
    decoder->columns[value] = -1;
    for (size_t i = 0; i < in->n_sample_types; i++) {
      const char *type = string(decoder, in->sample_types[i]->type);
      if (strcmp(type, profile_value_names[value]) == 0 || strcmp(type, aliases[value]) == 0)
        decoder->columns[value] = (int)i;
    }
    if (strcmp(string(decoder, in->default_sample_type), profile_value_names[value]) == 0)
      decoder->out->default_value = value;
  }
  if (decoder->problem == NULL && decoder->columns[INUSE_SPACE] < 0)
    decoder->problem = must_format("it is a profile of %.40s, not of the live heap",
                                   string(decoder, in->sample_types[in->n_sample_types - 1]->type));
  decoder->out->period = in->period;
  decoder->out->time_nanos = in->time_nanos;
  decoder->out->duration_nanos = in->duration_nanos;
  for (size_t i = 0; i < in->n_comments; i++)
    ARRAY_ADD(decoder->out->comments, string(decoder, in->comments[i]));
}

static void decode_mapping(struct decoder *decoder, const Pprof__Mapping *in) {
  struct profile_mapping mapping = {in->start, in->limit, in->file_offset,
                                    string(decoder, in->path), string(decoder, in->build_id)};
  define_id(decoder, &decoder->mappings, in->id, profile_add_mapping(decoder->out, &mapping));
}

static const char *name_by_address(struct decoder *decoder, const struct profile_location *at) {
  char name[NAME_MAX + 32];
  if (at->mapping == 0) {
    snprintf(name, sizeof name, "0x%lx", at->address);
  } else {
    const struct profile_mapping *module = &decoder->out->mappings.items[at->mapping - 1];
    snprintf(name, sizeof name, "%.*s+0x%lx", NAME_MAX, basename(module->path),
             at->address - module->start + module->file_offset);
  }
  return profile_intern(decoder->out, name);
}

static struct source_line decode_line(struct decoder *decoder, const Pprof__Line *in) {
  uint32_t index = find_id(decoder, &decoder->functions, in->function_id);
  if (index == 0)
    return (struct source_line){0};
  const Pprof__Function *function = decoder->in->functions[index - 1];
  return (struct source_line){
      string(decoder, function->name ? function->name : function->system_name),
      string(decoder, function->system_name ? function->system_name : function->name),
      string(decoder, function->file), (int)in->line};
}

// Every location gets at least one line, and every line a name.
static void decode_location(struct decoder *decoder, const Pprof__Location *in) {
  struct source_line *lines = must_alloc(in->n_lines, sizeof *lines);
  struct profile_location location = {in->address, 0, max_u64(in->n_lines, 1), lines};
  if (in->mapping_id != 0)
    location.mapping = find_id(decoder, &decoder->mappings, in->mapping_id);
  for (size_t i = 0; i < location.line_count; i++) {
    if (i < in->n_lines)
      lines[i] = decode_line(decoder, in->lines[i]);
    if (lines[i].function == NULL || *lines[i].function == '\0')
      lines[i].function = name_by_address(decoder, &location);
  }
  define_id(decoder, &decoder->locations, in->id, profile_add_location(decoder->out, &location));
  free(lines);
}

static void decode_label(struct decoder *decoder, const Pprof__Label *in,
                         struct profile_sample *sample) {
  const char *key = string(decoder, in->key), *text = string(decoder, in->text);
  if (strcmp(key, "pid") == 0)
    sample->pid = (int32_t)in->number;
  else if (strcmp(key, "bytes") == 0)
    sample->block_size = in->number;
  else if (strcmp(key, "process") == 0)
    sample->process = text;
  else if (strcmp(key, "thread") == 0)
    sample->thread = text;
  else if (strcmp(key, "cut") == 0)
    sample->cut = text;
  else if (strcmp(key, "inherited") == 0)
    sample->inherited = strcmp(text, "true") == 0;
}

static void decode_values(struct decoder *decoder, const Pprof__Sample *in, int64_t *values) {
  if (in->n_values != decoder->in->n_sample_types) {
    damaged(decoder, "a sample has the wrong number of values");
    return;
  }
  for (int i = 0; i < PROFILE_VALUE_COUNT; i++) {
    values[i] = decoder->columns[i] < 0 ? 0 : in->values[decoder->columns[i]];
    decoder->totals[i] += values[i] < 0 ? -(uint64_t)values[i] : (uint64_t)values[i];
    if (decoder->totals[i] > TOTAL_LIMIT)
      damaged(decoder, "its values add up to more than 2 EiB");
  }
}

static void decode_sample(struct decoder *decoder, const Pprof__Sample *in) {
  uint32_t *locations = must_alloc(in->n_location_ids, sizeof *locations);
  struct profile_sample sample = {.locations = locations, .depth = in->n_location_ids};
  decode_values(decoder, in, sample.values);
  for (size_t i = 0; i < in->n_labels; i++)
    decode_label(decoder, in->labels[i], &sample);
  for (size_t i = 0; i < in->n_location_ids; i++) {
    locations[i] = find_id(decoder, &decoder->locations, in->location_ids[i]) - 1;
    if (decoder->problem != NULL)
      break;
    if ((decoder->frames += decoder->out->locations.items[locations[i]].line_count) > FRAME_LIMIT)
      decoder->problem = must_format("its stacks have over %lu frames, the limit", FRAME_LIMIT);
  }
  profile_add_sample(decoder->out, &sample);
  free(locations);
}

static void decode_tables(struct decoder *decoder) {
  const Pprof__Profile *in = decoder->in;
  decoder->strings = arena_alloc(&decoder->arena, in->n_strings, sizeof *decoder->strings);
  for (size_t i = 0; i < in->n_strings; i++)
    decoder->strings[i] = profile_intern(decoder->out, in->strings[i]);
  decode_header(decoder);
  for (size_t i = 0; i < in->n_mappings && decoder->problem == NULL; i++)
    decode_mapping(decoder, in->mappings[i]);
  for (size_t i = 0; i < in->n_functions && decoder->problem == NULL; i++)
    define_id(decoder, &decoder->functions, in->functions[i]->id, i);
  for (size_t i = 0; i < in->n_locations && decoder->problem == NULL; i++)
    decode_location(decoder, in->locations[i]);
  for (size_t i = 0; i < in->n_samples && decoder->problem == NULL; i++)
    decode_sample(decoder, in->samples[i]);
}

struct profile *pprof_decode(const void *data, size_t size, char **problem) {
  uint8_t *raw = gzip_unpack(data, size, &size, problem);
  if (raw == NULL)
    return NULL;
  struct decoder decoder = {.out = profile_new()};
  decoder.in = pprof__profile__unpack(&(ProtobufCAllocator){allocate, keep, &decoder}, size, raw);
  if (size == 0)
    decoder.problem = must_copy_text("it is empty");
  else if (decoder.too_large)
    decoder.problem = must_format("reading it would take over %s of memory, the limit",
                                  format_size(PARSED_LIMIT).text);
  else if (decoder.in == NULL || decoder.in->n_sample_types == 0)
    decoder.problem = must_copy_text("it is not a pprof profile, or only part of one");
  else
    decode_tables(&decoder);

  map_clear(&decoder.mappings);
  map_clear(&decoder.functions);
  map_clear(&decoder.locations);
  arena_clear(&decoder.arena);
  free(raw);
  if (decoder.problem == NULL)
    return decoder.out;
  *problem = decoder.problem;
  profile_free(decoder.out);
  return NULL;
}
