#include <profile.pb-c.h>

#include "src/base/gzip.h"
#include "src/common/hash.h"
#include "src/model/arena.h"
#include "src/model/pprof.h"

enum { MAX_LABELS = 6, SAMPLES_AT_ONCE = 256 };

struct encoder {
  struct arena arena;
  ARRAY(char *) strings;
  ARRAY(Pprof__Function *) functions;
  struct map string_indexes, known_functions;
  ARRAY(uint8_t) bytes;
};

// The last argument is protobuf-c's initialiser for `type`.
#define MESSAGE(encoder, type, ...)                                                                \
  memcpy(arena_alloc(&(encoder)->arena, 1, sizeof(type)), &(type)__VA_ARGS__, sizeof(type))

static void *pointers(struct encoder *encoder, size_t count) {
  return arena_alloc(&encoder->arena, count, sizeof(void *));
}

// A profile's strings are interned, so the address stands for the text.
static int64_t string(struct encoder *encoder, const char *text) {
  if (text == NULL || *text == '\0')
    return 0;
  uint64_t hash = hash_mix((uintptr_t)text);
  uintptr_t index = (uintptr_t)map_find(&encoder->string_indexes, hash, NULL, NULL);
  if (index == 0) {
    index = encoder->strings.count;
    ARRAY_ADD(encoder->strings, (char *)text);
    map_add(&encoder->string_indexes, hash, (void *)index);
  }
  return (int64_t)index;
}

static bool same_function(const void *item, const void *key) {
  const Pprof__Function *a = item, *b = key;
  return a->name == b->name && a->system_name == b->system_name && a->file == b->file;
}

static uint64_t function_id(struct encoder *encoder, const struct source_line *line) {
  Pprof__Function key = PPROF__FUNCTION__INIT;
  key.name = string(encoder, line->function);
  key.file = string(encoder, line->file);
  // pprof rewrites a name that equals its system name, dropping whatever is in brackets.
  key.system_name = line->system_name == line->function ? 0 : string(encoder, line->system_name);
  uint64_t hash = hash_mix(hash_add(hash_add(hash_add(0, key.name), key.file), key.system_name));
  Pprof__Function *function = map_find(&encoder->known_functions, hash, same_function, &key);
  if (function == NULL) {
    key.id = encoder->functions.count + 1;
    function = arena_alloc(&encoder->arena, 1, sizeof *function);
    *function = key;
    ARRAY_ADD(encoder->functions, function);
    map_add(&encoder->known_functions, hash, function);
  }
  return function->id;
}

static Pprof__ValueType *encode_type(struct encoder *encoder, const char *type, const char *unit) {
  Pprof__ValueType *out = MESSAGE(encoder, Pprof__ValueType, PPROF__VALUE_TYPE__INIT);
  out->type = string(encoder, type);
  out->unit = string(encoder, unit);
  return out;
}

static Pprof__Mapping *encode_mapping(struct encoder *encoder, const struct profile_mapping *in,
                                      uint64_t id) {
  Pprof__Mapping *out = MESSAGE(encoder, Pprof__Mapping, PPROF__MAPPING__INIT);
  out->id = id;
  out->start = in->start;
  out->limit = in->limit;
  out->file_offset = in->file_offset;
  out->path = string(encoder, in->path);
  out->build_id = string(encoder, in->build_id);
  // We found all that there is to find, so pprof must not look for the binary.
  out->has_functions = out->has_filenames = out->has_line_numbers = out->has_inline_frames = true;
  return out;
}

static Pprof__Location *encode_location(struct encoder *encoder, const struct profile_location *in,
                                        uint64_t id) {
  Pprof__Location *out = MESSAGE(encoder, Pprof__Location, PPROF__LOCATION__INIT);
  out->id = id;
  out->mapping_id = in->mapping;
  out->address = in->address;
  out->lines = pointers(encoder, out->n_lines = in->line_count);
  for (uint32_t i = 0; i < in->line_count; i++) {
    out->lines[i] = MESSAGE(encoder, Pprof__Line, PPROF__LINE__INIT);
    out->lines[i]->function_id = function_id(encoder, &in->lines[i]);
    out->lines[i]->line = in->lines[i].line;
  }
  return out;
}

static void add_label(struct encoder *encoder, Pprof__Sample *sample, const char *key,
                      const char *text, int64_t number) {
  if (text == NULL && number == 0)
    return;
  Pprof__Label *label = MESSAGE(encoder, Pprof__Label, PPROF__LABEL__INIT);
  label->key = string(encoder, key);
  label->text = string(encoder, text);
  label->number = number;
  sample->labels[sample->n_labels++] = label;
}

static Pprof__Sample *encode_sample(struct encoder *encoder, const struct profile_sample *in) {
  Pprof__Sample *out = MESSAGE(encoder, Pprof__Sample, PPROF__SAMPLE__INIT);
  out->n_values = PROFILE_VALUE_COUNT;
  out->values = (int64_t *)in->values;
  out->n_location_ids = in->depth;
  out->location_ids = arena_alloc(&encoder->arena, in->depth, sizeof *out->location_ids);
  for (uint32_t i = 0; i < in->depth; i++)
    out->location_ids[i] = in->locations[i] + 1;
  out->labels = pointers(encoder, MAX_LABELS);
  add_label(encoder, out, "pid", NULL, in->pid);
  add_label(encoder, out, "bytes", NULL, in->block_size);
  add_label(encoder, out, "process", in->process, 0);
  add_label(encoder, out, "thread", in->thread, 0);
  add_label(encoder, out, "cut", in->cut, 0);
  add_label(encoder, out, "inherited", in->inherited ? "true" : NULL, 0);
  return out;
}

static void encode_header(struct encoder *encoder, const struct profile *in, Pprof__Profile *out) {
  out->sample_types = pointers(encoder, out->n_sample_types = PROFILE_VALUE_COUNT);
  for (int i = 0; i < PROFILE_VALUE_COUNT; i++) {
    const char *unit = i == ALLOC_SPACE || i == INUSE_SPACE ? "bytes" : "count";
    out->sample_types[i] = encode_type(encoder, profile_value_names[i], unit);
  }
  out->default_sample_type = string(encoder, profile_value_names[in->default_value]);
  out->period_type = encode_type(encoder, "space", "bytes");
  out->period = in->period;
  out->time_nanos = in->time_nanos;
  out->duration_nanos = in->duration_nanos;
  out->comments = arena_alloc(&encoder->arena, in->comments.count, sizeof *out->comments);
  ARRAY_EACH(comment, in->comments)
    out->comments[out->n_comments++] = string(encoder, *comment);
}

static void encode_tables(struct encoder *encoder, const struct profile *in, Pprof__Profile *out) {
  // Given no mapping, pprof makes one up and asks for its binary.
  static const struct profile_mapping placeholder;
  out->mappings = pointers(encoder, out->n_mappings = max_u64(in->mappings.count, 1));
  for (size_t i = 0; i < out->n_mappings; i++)
    out->mappings[i] =
        encode_mapping(encoder, in->mappings.count ? &in->mappings.items[i] : &placeholder, i + 1);
  out->locations = pointers(encoder, out->n_locations = in->locations.count);
  for (size_t i = 0; i < out->n_locations; i++)
    out->locations[i] = encode_location(encoder, &in->locations.items[i], i + 1);
  out->functions = encoder->functions.items;
  out->n_functions = encoder->functions.count;
  out->strings = encoder->strings.items;
  out->n_strings = encoder->strings.count;
}

static void append(struct encoder *encoder, const Pprof__Profile *message) {
  ARRAY_RESERVE(encoder->bytes, encoder->bytes.count + pprof__profile__get_packed_size(message));
  encoder->bytes.count +=
      pprof__profile__pack(message, encoder->bytes.items + encoder->bytes.count);
  arena_clear(&encoder->arena);
}

// Messages laid end to end read as one, and a sample takes ten times its packed size until packed.
static void append_samples(struct encoder *encoder, const struct profile *in) {
  for (size_t first = 0; first < in->samples.count; first += SAMPLES_AT_ONCE) {
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_samples = min_u64(in->samples.count - first, SAMPLES_AT_ONCE);
    part.samples = pointers(encoder, part.n_samples);
    for (size_t i = 0; i < part.n_samples; i++)
      part.samples[i] = encode_sample(encoder, &in->samples.items[first + i]);
    append(encoder, &part);
  }
}

void *pprof_encode(const struct profile *profile, size_t *size) {
  struct encoder encoder = {0};
  ARRAY_ADD(encoder.strings, (char *)"");
  append_samples(&encoder, profile);
  Pprof__Profile message = PPROF__PROFILE__INIT;
  encode_header(&encoder, profile, &message);
  encode_tables(&encoder, profile, &message);
  append(&encoder, &message);
  void *packed = gzip_pack(encoder.bytes.items, encoder.bytes.count, size);

  map_clear(&encoder.string_indexes);
  map_clear(&encoder.known_functions);
  free(encoder.strings.items);
  free(encoder.functions.items);
  free(encoder.bytes.items);
  return packed;
}
