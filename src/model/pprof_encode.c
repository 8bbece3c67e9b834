#include <profile.pb-c.h>

#include "src/base/gzip.h"
#include "src/common/hash.h"
#include "src/model/messages.h"
#include "src/model/pprof.h"
#include "src/model/pprof_names.h"

enum { MOST_LABELS = 7, SAMPLES_AT_ONCE = 256 };

// The modules or frames that are in use, in the order of their ids, which count from 1.
struct numbering {
  uint32_t *ids;
  ARRAY(uint32_t) used;
};

struct encoder {
  const struct recording *in;
  const struct pprof_options *options;
  struct messages messages;
  struct interner strings;
  struct numbering modules, frames;
  ARRAY(Pprof__Function *) functions;
  struct map known_functions;
};

static uint32_t id_of(struct numbering *numbering, uint32_t index) {
  if (numbering->ids[index] == 0) {
    ARRAY_ADD(numbering->used, index);
    numbering->ids[index] = (uint32_t)numbering->used.count;
  }
  return numbering->ids[index];
}

static int64_t string(struct encoder *encoder, const char *text) {
  return intern_id(&encoder->strings, text);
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
    function = messages_alloc(&encoder->messages, 1, sizeof *function);
    *function = key;
    ARRAY_ADD(encoder->functions, function);
    map_add(&encoder->known_functions, hash, function);
  }
  return function->id;
}

static Pprof__ValueType *encode_type(struct encoder *encoder, const char *type, const char *unit) {
  Pprof__ValueType *out = message_new(&encoder->messages, &pprof__value_type__descriptor);
  out->type = string(encoder, type);
  out->unit = string(encoder, unit);
  return out;
}

static Pprof__Mapping *encode_mapping(struct encoder *encoder, uint32_t index) {
  const struct module *in = &encoder->in->modules.items[index];
  Pprof__Mapping *out = message_new(&encoder->messages, &pprof__mapping__descriptor);
  out->id = id_of(&encoder->modules, index);
  out->start = in->start;
  out->limit = in->start + in->size;
  out->file_offset = in->elf_start;
  out->path = string(encoder, in->path);
  out->build_id = string(encoder, in->build_id);
  // The frames are already symbolized, so pprof must not look for the binary.
  out->has_functions = out->has_filenames = out->has_line_numbers = out->has_inline_frames = true;
  return out;
}

static Pprof__Location *encode_location(struct encoder *encoder, uint32_t index) {
  const struct frame *in = &encoder->in->frames.items[index];
  Pprof__Location *out = message_new(&encoder->messages, &pprof__location__descriptor);
  out->id = id_of(&encoder->frames, index);
  out->mapping_id = in->module == NO_MODULE ? 0 : id_of(&encoder->modules, in->module);
  out->address = in->address;
  MESSAGE_RESERVE(&encoder->messages, out, lines, in->line_count);
  for (uint32_t i = 0; i < in->line_count; i++) {
    Pprof__Line *line = message_new(&encoder->messages, &pprof__line__descriptor);
    line->function_id = function_id(encoder, &in->lines[i]);
    line->line = in->lines[i].line;
    MESSAGE_APPEND(out, lines, line);
  }
  return out;
}

static void add_label(struct encoder *encoder, Pprof__Sample *sample, const char *key,
                      const char *text, int64_t number) {
  if (*text == '\0' && number == 0)
    return;
  Pprof__Label *label = message_new(&encoder->messages, &pprof__label__descriptor);
  label->key = string(encoder, key);
  label->text = string(encoder, text);
  label->number = number;
  MESSAGE_APPEND(sample, labels, label);
}

static bool is_included(const struct encoder *encoder, const struct row *row) {
  bool is_mapped = row->kind == ROW_MAPPING || row->kind == ROW_THREAD_STACK;
  return (encoder->options->is_of_mappings ? is_mapped : row_is_heap(row)) &&
         !(amount_is_zero(row->amounts[ALLOCATED]) &&
           amount_is_zero(row_amount(encoder->in, row, encoder->options->inuse)));
}

// Values that an imported profile lacked are left out: zeros would be taken for known ones.
static int first_value(const struct recording *recording) {
  return recording->has_allocated ? ALLOC_OBJECTS : INUSE_OBJECTS;
}

static Pprof__Sample *encode_sample(struct encoder *encoder, const struct row *row) {
  const struct recording *in = encoder->in;
  Pprof__Sample *out = message_new(&encoder->messages, &pprof__sample__descriptor);
  struct amount all = row->amounts[ALLOCATED], inuse = row_amount(in, row, encoder->options->inuse);
  int64_t values[PPROF_VALUE_COUNT] = {all.objects, all.bytes, inuse.objects, inuse.bytes};
  MESSAGE_RESERVE(&encoder->messages, out, values, PPROF_VALUE_COUNT);
  for (int i = first_value(in); i < PPROF_VALUE_COUNT; i++)
    MESSAGE_APPEND(out, values, values[i]);
  size_t depth = 0;
  STACK_EACH(at, in, row->stack)
    depth++;
  MESSAGE_RESERVE(&encoder->messages, out, location_ids, depth);
  STACK_EACH(at, in, row->stack)
    MESSAGE_APPEND(out, location_ids, id_of(&encoder->frames, in->stacks.items[at].frame));
  MESSAGE_RESERVE(&encoder->messages, out, labels, MOST_LABELS);
  add_label(encoder, out, "pid", "", row_process(in, row)->pid);
  add_label(encoder, out, "bytes", "", row->block_size);
  add_label(encoder, out, "process", row_process(in, row)->name, 0);
  add_label(encoder, out, "thread", row->thread, 0);
  add_label(encoder, out, "cut", pprof_cut_names[row->cut], 0);
  add_label(encoder, out, "inherited", row->inherited ? "true" : "", 0);
  add_label(encoder, out, "kind", pprof_kind_names[row->kind], 0);
  return out;
}

static void pack_samples(struct encoder *encoder) {
  const struct recording *in = encoder->in;
  for (size_t next = 0; next < in->rows.count;) {
    Pprof__Profile part = PPROF__PROFILE__INIT;
    MESSAGE_RESERVE(&encoder->messages, &part, samples, SAMPLES_AT_ONCE);
    for (; next < in->rows.count && part.n_samples < SAMPLES_AT_ONCE; next++)
      if (is_included(encoder, &in->rows.items[next]))
        MESSAGE_APPEND(&part, samples, encode_sample(encoder, &in->rows.items[next]));
    messages_pack(&encoder->messages, &part.base);
  }
}

// pprof takes the first mapping for the program's: give it the one behind the most bytes.
static void number_main_module(struct encoder *encoder) {
  const struct recording *in = encoder->in;
  uint32_t best = NO_MODULE;
  int64_t most = INT64_MIN;
  ARRAY_EACH(row, in->rows) {
    int64_t bytes = row_amount(in, row, encoder->options->inuse).bytes;
    STACK_EACH(at, in, bytes > most && is_included(encoder, row) ? row->stack : EMPTY_STACK) {
      if (in->modules.items[recording_frame(in, at)->module].is_executable) {
        best = recording_frame(in, at)->module;
        most = bytes;
      }
    }
  }
  if (best != NO_MODULE)
    id_of(&encoder->modules, best);
}

static void encode_header(struct encoder *encoder, Pprof__Profile *out) {
  const struct recording *in = encoder->in;
  const struct pprof_options *options = encoder->options;
  MESSAGE_RESERVE(&encoder->messages, out, sample_types, PPROF_VALUE_COUNT);
  for (int i = first_value(in); i < PPROF_VALUE_COUNT; i++) {
    const char *unit = i == ALLOC_SPACE || i == INUSE_SPACE ? "bytes" : "count";
    MESSAGE_APPEND(out, sample_types, encode_type(encoder, pprof_value_names[i], unit));
  }
  out->default_sample_type =
      string(encoder, pprof_value_names[options->defaults_to_allocs ? ALLOC_SPACE : INUSE_SPACE]);
  out->period_type = encode_type(encoder, "space", "bytes");
  out->period = in->interval;
  uint64_t duration = options->inuse == AT_PEAK ? in->peak_time : in->duration;
  out->time_nanos = (int64_t)recording_moment(in, options->inuse);
  out->duration_nanos = options->has_no_duration ? 0 : (int64_t)duration;
  MESSAGE_RESERVE(&encoder->messages, out, comments, options->comment_count + 1);
  if (options->is_of_mappings || in->is_of_mappings)
    MESSAGE_APPEND(out, comments, string(encoder, COMMENT_MAPPINGS));
  for (size_t i = 0; i < options->comment_count; i++)
    MESSAGE_APPEND(out, comments, string(encoder, options->comments[i]));
}

static void encode_tables(struct encoder *encoder, Pprof__Profile *out) {
  MESSAGE_RESERVE(&encoder->messages, out, locations, encoder->frames.used.count);
  ARRAY_EACH(frame, encoder->frames.used)
    MESSAGE_APPEND(out, locations, encode_location(encoder, *frame));
  // Given no mapping, pprof makes one up and asks for its binary.
  if (encoder->modules.used.count == 0)
    id_of(&encoder->modules, NO_MODULE);
  MESSAGE_RESERVE(&encoder->messages, out, mappings, encoder->modules.used.count);
  ARRAY_EACH(module, encoder->modules.used)
    MESSAGE_APPEND(out, mappings, encode_mapping(encoder, *module));
  out->functions = encoder->functions.items;
  out->n_functions = encoder->functions.count;
  MESSAGE_RESERVE(&encoder->messages, out, strings, interner_count(&encoder->strings));
  for (uint32_t id = 0; id < interner_count(&encoder->strings); id++)
    MESSAGE_APPEND(out, strings, (char *)interner_text(&encoder->strings, id));
}

void *pprof_encode(const struct recording *recording, const struct pprof_options *options,
                   size_t *size) {
  struct encoder encoder = {.in = recording,
                            .options = options,
                            .modules.ids = must_alloc(recording->modules.count, sizeof(uint32_t)),
                            .frames.ids = must_alloc(recording->frames.count, sizeof(uint32_t))};
  number_main_module(&encoder);
  pack_samples(&encoder);
  Pprof__Profile rest = PPROF__PROFILE__INIT;
  encode_header(&encoder, &rest);
  encode_tables(&encoder, &rest);
  messages_pack(&encoder.messages, &rest.base);
  void *file = gzip_pack(encoder.messages.packed.items, encoder.messages.packed.count, size);

  messages_free(&encoder.messages);
  interner_clear(&encoder.strings);
  map_clear(&encoder.known_functions);
  free(encoder.functions.items);
  free(encoder.modules.ids);
  free(encoder.modules.used.items);
  free(encoder.frames.ids);
  free(encoder.frames.used.items);
  return file;
}
