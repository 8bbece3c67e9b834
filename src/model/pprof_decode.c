#include <profile.pb-c.h>

#include "src/base/gzip.h"
#include "src/base/text.h"
#include "src/common/hash.h"
#include "src/model/limits.h"
#include "src/model/merge.h"
#include "src/model/messages.h"
#include "src/model/pprof.h"
#include "src/model/pprof_drop.h"
#include "src/model/pprof_names.h"

// What the profile's drop_frames leaves of a location.
struct location {
  uint32_t frame;   // all of it
  uint32_t callers; // the lines outside the one that is dropped, if `has_callers`
  bool drops, has_callers;
};

struct decoder {
  const Pprof__Profile *in;
  struct recording *out;
  struct map processes;
  int columns[PPROF_VALUE_COUNT];            // where each value is in a sample, or -1
  struct map mappings, functions, locations; // from id to index plus one
  struct location *location_list;
  struct drop_rule *drop_rule; // or NULL
  bool is_ours;
  char *problem;
};

static void damaged(struct decoder *decoder, const char *how) {
  if (decoder->problem == NULL)
    decoder->problem = must_format("it is a damaged or truncated profile: %s", how);
}

static const char *string(struct decoder *decoder, int64_t index) {
  if ((uint64_t)index < decoder->in->n_strings)
    return decoder->in->strings[index];
  damaged(decoder, "a name is missing from the string table");
  return "";
}

static void define_id(struct decoder *decoder, struct map *ids, uint64_t id, size_t index) {
  if (id == 0 || map_find(ids, hash_mix(id), NULL, NULL) != NULL)
    damaged(decoder, "an id is zero or used twice");
  else
    map_add(ids, hash_mix(id), (void *)(index + 1));
}

static bool find_id(struct decoder *decoder, const struct map *ids, uint64_t id, uint32_t *index) {
  uintptr_t found = (uintptr_t)map_find(ids, hash_mix(id), NULL, NULL);
  if (found == 0)
    damaged(decoder, "it refers to a frame that it does not hold");
  else
    *index = (uint32_t)found - 1;
  return found != 0;
}

// What follows `prefix`, or NULL.
static const char *after(const char *text, const char *prefix) {
  return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static void decode_comment(struct decoder *decoder, const char *comment) {
  const char *rest;
  struct gap gap = {.reason = GAP_NOTED};
  if ((rest = after(comment, COMMENT_WARNING)) != NULL)
    gap.detail = rest;
  else if ((rest = after(comment, COMMENT_LOST_EVENTS)) != NULL)
    gap = (struct gap){.reason = GAP_LOST_EVENTS, .count = strtoll(rest, NULL, 10)};
  else if ((rest = after(comment, COMMENT_UNFOLLOWED)) != NULL)
    gap = (struct gap){.reason = GAP_LOST_CHILDREN, .count = strtoll(rest, NULL, 10)};
  else if (strcmp(comment, COMMENT_MAPPINGS) == 0)
    decoder->out->is_of_mappings = true;
  else if (after(comment, COMMENT_CUT_STACKS) == NULL &&
           after(comment, COMMENT_UNNAMED_JIT) == NULL)
    ARRAY_ADD(decoder->out->comments, recording_intern(decoder->out, comment));
  decoder->is_ours |= gap.reason == GAP_LOST_EVENTS;
  if (gap.detail != NULL || gap.count > 0)
    recording_add_gap(decoder->out, &gap);
}

static void decode_header(struct decoder *decoder) {
  // tcmalloc's profiles call what is live "objects" and "space".
  static const char *const aliases[PPROF_VALUE_COUNT] = {"alloc_objects", "alloc_space", "objects",
                                                         "space"};
  const Pprof__Profile *in = decoder->in;
  struct recording *out = decoder->out;
  for (int value = 0; value < PPROF_VALUE_COUNT; value++) {
    decoder->columns[value] = -1;
    for (size_t i = 0; i < in->n_sample_types; i++) {
      const char *type = string(decoder, in->sample_types[i]->type);
      if (strcmp(type, pprof_value_names[value]) == 0 || strcmp(type, aliases[value]) == 0)
        decoder->columns[value] = (int)i;
    }
  }
  if (decoder->problem == NULL && decoder->columns[INUSE_SPACE] < 0)
    decoder->problem = must_format("it is a profile of %.40s, not of the live heap",
                                   string(decoder, in->sample_types[in->n_sample_types - 1]->type));
  out->has_timeline = false;
  out->has_allocated = decoder->columns[ALLOC_SPACE] >= 0;
  out->interval = in->period > 0 && in->period <= BYTES_LIMIT ? in->period : 0;
  out->wall_time = in->time_nanos > 0 ? (uint64_t)in->time_nanos : 0;
  out->duration = in->duration_nanos > 0 ? min_u64((uint64_t)in->duration_nanos, TIME_LIMIT) : 0;
  for (size_t i = 0; i < in->n_comments; i++)
    decode_comment(decoder, string(decoder, in->comments[i]));
}

// pprof has only the convention that the first mapping is the program's.
static void decode_mapping(struct decoder *decoder, const Pprof__Mapping *in, bool is_first) {
  const char *path = string(decoder, in->path);
  struct module module = {.path = path,
                          .build_id = string(decoder, in->build_id),
                          .start = in->start,
                          .size = in->limit - in->start,
                          .elf_start = in->file_offset,
                          .is_executable = (is_first || *path == '/') && !strstr(path, ".so")};
  define_id(decoder, &decoder->mappings, in->id, recording_add_module(decoder->out, &module));
}

static struct source_line decode_line(struct decoder *decoder, const Pprof__Line *in) {
  uint32_t index;
  if (!find_id(decoder, &decoder->functions, in->function_id, &index))
    return (struct source_line){"", "", "", 0};
  const Pprof__Function *function = decoder->in->functions[index];
  return (struct source_line){
      string(decoder, function->name ? function->name : function->system_name),
      string(decoder, function->system_name ? function->system_name : function->name),
      string(decoder, function->file), (int)in->line};
}

// Of a frame in a profile that heapprof wrote.
static enum frame_kind kind_of(const struct frame *frame) {
  const char *name = frame->lines[0].function;
  if (frame->module != NO_MODULE)
    return FRAME_NATIVE;
  if (strcmp(name, OTHER_STACKS_FRAME) == 0 || strcmp(name, HOLE_FRAME) == 0)
    return FRAME_LEFT_OUT;
  return frame->address == 0 ? FRAME_INTERPRETED : FRAME_JIT;
}

static struct location location_of(struct decoder *decoder, struct frame frame) {
  struct location location = {
      frame.line_count > 0
          ? recording_add_frame(decoder->out, &frame)
          : recording_add_unnamed_frame(decoder->out, frame.kind, frame.module, frame.address),
      0, false, false};
  uint32_t kept = decoder->drop_rule != NULL ? drop_rule_lines_kept(decoder->drop_rule, &frame)
                                             : frame.line_count;
  location.drops = kept < frame.line_count;
  location.has_callers = location.drops && kept > 0;
  if (location.has_callers) {
    frame.lines += frame.line_count - kept;
    frame.line_count = kept;
    location.callers = recording_add_frame(decoder->out, &frame);
  }
  return location;
}

static void decode_location(struct decoder *decoder, const Pprof__Location *in, size_t index) {
  struct source_line *lines = must_alloc(in->n_lines, sizeof *lines);
  struct frame frame = {.address = in->address, .lines = lines};
  if (in->mapping_id != 0)
    find_id(decoder, &decoder->mappings, in->mapping_id, &frame.module);
  for (size_t i = 0; i < in->n_lines; i++) {
    lines[frame.line_count] = decode_line(decoder, in->lines[i]);
    frame.line_count += *lines[frame.line_count].function != '\0';
  }
  if (frame.line_count > 0 && decoder->is_ours) {
    frame.kind = kind_of(&frame);
    frame.is_unnamed = *lines[0].file == '\0' && strstr(lines[0].function, "+0x") != NULL;
  }
  define_id(decoder, &decoder->locations, in->id, index);
  decoder->location_list[index] = location_of(decoder, frame);
  free(lines);
}

static enum stack_cut cut_named(const char *name) {
  enum stack_cut cut = CUT_NONE;
  while (cut < CUT_BAD_FRAME && strcmp(name, pprof_cut_names[cut]) != 0)
    cut++;
  return cut;
}

// Mappings become ROW_HEAP, so that reports list them by call site.
static void decode_kind(struct decoder *decoder, const char *name, struct row *row) {
  if (strcmp(name, pprof_kind_names[ROW_POOL]) == 0)
    row->kind = ROW_POOL;
  decoder->out->is_of_mappings |=
      decoder->is_ours && (strcmp(name, pprof_kind_names[ROW_MAPPING]) == 0 ||
                           strcmp(name, pprof_kind_names[ROW_THREAD_STACK]) == 0);
}

static void decode_labels(struct decoder *decoder, const Pprof__Sample *in, struct row *row) {
  struct recorded_process process = {.interval = decoder->out->interval};
  for (size_t i = 0; i < in->n_labels; i++) {
    const Pprof__Label *label = in->labels[i];
    const char *key = string(decoder, label->key), *text = string(decoder, label->text);
    if (strcmp(key, "pid") == 0)
      process.pid = (int32_t)label->number;
    else if (strcmp(key, "process") == 0)
      process.name = text;
    else if (strcmp(key, "bytes") == 0)
      row->block_size = label->number;
    else if (strcmp(key, "thread") == 0)
      row->thread = text;
    else if (strcmp(key, "cut") == 0)
      row->cut = cut_named(text);
    else if (strcmp(key, "inherited") == 0)
      row->inherited = strcmp(text, "true") == 0;
    else if (strcmp(key, "kind") == 0)
      decode_kind(decoder, text, row);
  }
  row->process = process_find_or_add(decoder->out, &decoder->processes, &process);
}

// A dropped frame takes with it all that it called. But those at the root stay, as Go's
// runtime.main would otherwise empty every stack.
static uint32_t decode_stack(struct decoder *decoder, const Pprof__Sample *in) {
  uint32_t stack = EMPTY_STACK, index;
  bool is_past_root = false;
  for (size_t i = in->n_location_ids; i-- > 0 && decoder->out->stacks.count <= STACK_LIMIT;) {
    if (!find_id(decoder, &decoder->locations, in->location_ids[i], &index))
      break;
    const struct location *location = &decoder->location_list[index];
    if (location->has_callers)
      return recording_add_stack(decoder->out, stack, location->callers);
    if (location->drops && is_past_root)
      break;
    is_past_root |= !location->drops;
    stack = recording_add_stack(decoder->out, stack, location->frame);
  }
  return stack;
}

static void decode_sample(struct decoder *decoder, const Pprof__Sample *in) {
  if (in->n_values != decoder->in->n_sample_types) {
    damaged(decoder, "a sample has the wrong number of values");
    return;
  }
  int64_t values[PPROF_VALUE_COUNT];
  for (int i = 0; i < PPROF_VALUE_COUNT; i++)
    values[i] = decoder->columns[i] < 0 ? 0 : in->values[decoder->columns[i]];
  struct row row = {0};
  row.amounts[ALLOCATED] = (struct amount){values[ALLOC_OBJECTS], values[ALLOC_SPACE]};
  row.amounts[LIVE] = (struct amount){values[INUSE_OBJECTS], values[INUSE_SPACE]};
  row.amounts[AT_EXIT] = row.amounts[LIVE];
  decode_labels(decoder, in, &row);
  row.stack = decode_stack(decoder, in);
  recording_add_row(decoder->out, &row);
}

static void decode_tables(struct decoder *decoder) {
  const Pprof__Profile *in = decoder->in;
  decode_header(decoder);
  const char *drop = string(decoder, in->drop_frames), *keep = string(decoder, in->keep_frames);
  if (*drop != '\0' && decoder->problem == NULL)
    decoder->drop_rule = drop_rule_new(drop, keep, &decoder->problem);
  decoder->location_list = must_alloc(in->n_locations, sizeof *decoder->location_list);
  for (size_t i = 0; i < in->n_mappings && decoder->problem == NULL; i++)
    decode_mapping(decoder, in->mappings[i], i == 0);
  for (size_t i = 0; i < in->n_functions && decoder->problem == NULL; i++)
    define_id(decoder, &decoder->functions, in->functions[i]->id, i);
  for (size_t i = 0; i < in->n_locations && decoder->problem == NULL; i++)
    decode_location(decoder, in->locations[i], i);
  for (size_t i = 0; i < in->n_samples && decoder->problem == NULL; i++)
    decode_sample(decoder, in->samples[i]);
  decoder->out->has_allocated &= !decoder->out->is_of_mappings;
}

struct recording *pprof_decode(const void *data, size_t size, char **problem) {
  uint8_t *raw = gzip_unpack(data, size, &size, problem);
  if (raw == NULL)
    return NULL;
  struct messages messages = {0};
  struct decoder decoder = {.out = recording_new()};
  decoder.in = messages_parse(&messages, &pprof__profile__descriptor, raw, size, &decoder.problem);
  if (size == 0)
    decoder.problem = must_copy_text("it is empty");
  else if (decoder.in != NULL && decoder.in->n_sample_types > 0)
    decode_tables(&decoder);
  else if (decoder.problem == NULL)
    decoder.problem = must_copy_text("it is not a pprof profile, or only part of one");

  map_clear(&decoder.processes);
  map_clear(&decoder.mappings);
  map_clear(&decoder.functions);
  map_clear(&decoder.locations);
  free(decoder.location_list);
  drop_rule_free(decoder.drop_rule);
  messages_free(&messages);
  free(raw);
  *problem = decoder.problem;
  return recording_if_sound(decoder.out, problem);
}
