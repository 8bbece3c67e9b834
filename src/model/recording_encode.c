#include <recording.pb-c.h>

#include "src/base/gzip.h"
#include "src/model/messages.h"
#include "src/model/recording_file.h"
#include "src/model/recording_formats.h"

enum { ITEMS_AT_ONCE = 256 };

struct encoder {
  const struct recording *in;
  struct messages messages;
  struct interner strings;
};

static uint32_t string(struct encoder *encoder, const char *text) {
  return intern_id(&encoder->strings, text);
}

static Heapprof__Module *encode_module(struct encoder *encoder, const struct module *in) {
  Heapprof__Module *out = message_new(&encoder->messages, &heapprof__module__descriptor);
  out->path = string(encoder, in->path);
  out->build_id = string(encoder, in->build_id);
  out->problem = string(encoder, in->problem);
  out->start = in->start;
  out->size = in->size;
  out->elf_start = in->elf_start;
  out->is_executable = in->is_executable;
  return out;
}

static Heapprof__Frame *encode_frame(struct encoder *encoder, const struct frame *in) {
  Heapprof__Frame *out = message_new(&encoder->messages, &heapprof__frame__descriptor);
  out->kind = in->kind;
  out->module = in->module;
  out->address = in->address;
  out->is_unnamed = in->is_unnamed;
  MESSAGE_RESERVE(&encoder->messages, out, lines, in->line_count);
  for (uint32_t i = 0; i < in->line_count; i++) {
    Heapprof__Line *line = message_new(&encoder->messages, &heapprof__line__descriptor);
    line->function = string(encoder, in->lines[i].function);
    line->system_name = string(encoder, in->lines[i].system_name);
    line->file = string(encoder, in->lines[i].file);
    line->line = in->lines[i].line;
    MESSAGE_APPEND(out, lines, line);
  }
  return out;
}

static Heapprof__Rss *encode_rss(struct encoder *encoder, const struct rss *in) {
  Heapprof__Rss *out = message_new(&encoder->messages, &heapprof__rss__descriptor);
  out->anonymous = in->anonymous;
  out->files = in->files;
  out->shared = in->shared;
  out->swapped = in->swapped;
  out->highest = in->highest;
  out->stack_size = in->stack_size;
  out->threads = in->threads;
  return out;
}

static Heapprof__Reading *encode_reading(struct encoder *encoder, const struct rss_reading *in) {
  Heapprof__Reading *out = message_new(&encoder->messages, &heapprof__reading__descriptor);
  out->time = in->time;
  out->total = in->total;
  out->anonymous = in->anonymous;
  out->swapped = in->swapped;
  out->heap = in->heap;
  out->freed = in->freed;
  out->cpu_time = in->cpu_time;
  out->shared = in->shared;
  out->forked = in->forked;
  out->is_split = in->is_split;
  MESSAGE_RESERVE(&encoder->messages, out, parts, ANONYMOUS_PART_COUNT);
  for (int part = 0; part < ANONYMOUS_PART_COUNT; part++)
    MESSAGE_APPEND(out, parts, in->parts[part]);
  return out;
}

static Heapprof__Process *encode_process(struct encoder *encoder,
                                         const struct recorded_process *in) {
  Heapprof__Process *out = message_new(&encoder->messages, &heapprof__process__descriptor);
  out->pid = in->pid;
  out->owner = in->owner;
  out->name = string(encoder, in->name);
  out->command = string(encoder, in->command);
  out->is_command = in->is_command;
  out->has_no_profiled_parent = in->has_no_profiled_parent;
  out->forked = in->forked;
  out->ending = in->ending.how;
  out->ending_code = in->ending.code;
  out->start = in->start;
  out->observed_from = in->observed_from;
  out->duration = in->duration;
  out->tick = in->tick;
  out->interval = in->interval;
  out->peak_bytes = in->peak_bytes;
  out->most_objects = in->most_objects;
  out->most_anonymous = in->most_anonymous;
  out->allocator = in->allocator;
  out->has_mappings = in->has_mappings;
  out->pages_are_refused = in->pages_are_refused;
  out->rss = encode_rss(encoder, &in->rss);
  MESSAGE_RESERVE(&encoder->messages, out, readings, in->readings.count);
  ARRAY_EACH(reading, in->readings)
    MESSAGE_APPEND(out, readings, encode_reading(encoder, reading));
  return out;
}

static void encode_timeline(struct encoder *encoder, const struct timeline *in,
                            Heapprof__Row *out) {
  MESSAGE_RESERVE(&encoder->messages, out, cohorts, (size_t)3 * in->count);
  COHORT_EACH(cohort, in) {
    uint64_t lifetime = cohort->died == STILL_LIVE ? 0 : cohort->died - cohort->born;
    MESSAGE_APPEND(out, cohorts, cohort->born / FINEST_TICK);
    MESSAGE_APPEND(out, cohorts, lifetime / FINEST_TICK);
    MESSAGE_APPEND(out, cohorts, (uint64_t)cohort->bytes);
  }
  out->lifetimes = (uint64_t *)in->lifetimes;
  out->n_lifetimes = LIFETIME_CLASSES;
  while (out->n_lifetimes > 0 && in->lifetimes[out->n_lifetimes - 1] == 0)
    out->n_lifetimes--;
}

static Heapprof__Row *encode_row(struct encoder *encoder, const struct row *in) {
  Heapprof__Row *out = message_new(&encoder->messages, &heapprof__row__descriptor);
  out->process = in->process;
  out->stack = in->stack;
  out->thread = string(encoder, in->thread);
  out->block_size = in->block_size;
  out->kind = in->kind;
  out->cut = in->cut;
  out->entry = in->entry;
  out->inherited = in->inherited;
  MESSAGE_RESERVE(&encoder->messages, out, amounts, (size_t)2 * MEASURE_COUNT);
  for (int measure = 0; measure < MEASURE_COUNT; measure++) {
    MESSAGE_APPEND(out, amounts, in->amounts[measure].objects);
    MESSAGE_APPEND(out, amounts, in->amounts[measure].bytes);
  }
  if (in->timeline != NULL)
    encode_timeline(encoder, in->timeline, out);
  return out;
}

static Heapprof__Gap *encode_gap(struct encoder *encoder, const struct gap *in) {
  Heapprof__Gap *out = message_new(&encoder->messages, &heapprof__gap__descriptor);
  out->reason = in->reason;
  out->pid = in->pid;
  out->owner = in->owner;
  out->name = string(encoder, in->name);
  out->count = in->count;
  out->detail = string(encoder, in->detail);
  return out;
}

// Packs the recording's array `field` into the repeated field of the same name.
#define PACK_ARRAY(encoder, field, encode)                                                         \
  for (size_t next = 0; next < (encoder)->in->field.count;) {                                      \
    Heapprof__Recording part = HEAPPROF__RECORDING__INIT;                                          \
    MESSAGE_RESERVE(&(encoder)->messages, &part, field, ITEMS_AT_ONCE);                            \
    while (next < (encoder)->in->field.count && part.n_##field < ITEMS_AT_ONCE)                    \
      MESSAGE_APPEND(&part, field, encode(encoder, &(encoder)->in->field.items[next++]));          \
    messages_pack(&(encoder)->messages, &part.base);                                               \
  }

static void pack_header(struct encoder *encoder) {
  const struct recording *in = encoder->in;
  Heapprof__Recording out = HEAPPROF__RECORDING__INIT;
  out.format = RECORDING_FORMAT;
  out.version = RECORDING_VERSION;
  out.finished = in->finished;
  out.wall_time = in->wall_time;
  out.duration = in->duration;
  out.peak_time = in->peak_time;
  out.interval = in->interval;
  out.highest_rss = in->highest_rss;
  MESSAGE_RESERVE(&encoder->messages, &out, stacks, 2 * in->stacks.count);
  for (size_t i = EMPTY_STACK + 1; i < in->stacks.count; i++) {
    MESSAGE_APPEND(&out, stacks, in->stacks.items[i].parent);
    MESSAGE_APPEND(&out, stacks, in->stacks.items[i].frame);
  }
  messages_pack(&encoder->messages, &out.base);
}

static void pack_end(struct encoder *encoder) {
  Heapprof__Recording out = HEAPPROF__RECORDING__INIT;
  MESSAGE_RESERVE(&encoder->messages, &out, strings, interner_count(&encoder->strings));
  for (uint32_t id = 0; id < interner_count(&encoder->strings); id++)
    MESSAGE_APPEND(&out, strings, (char *)interner_text(&encoder->strings, id));
  out.row_count = encoder->in->rows.count;
  messages_pack(&encoder->messages, &out.base);
}

void *recording_encode(const struct recording *recording, size_t *size) {
  struct encoder encoder = {.in = recording};
  pack_header(&encoder);
  PACK_ARRAY(&encoder, modules, encode_module)
  PACK_ARRAY(&encoder, frames, encode_frame)
  PACK_ARRAY(&encoder, processes, encode_process)
  PACK_ARRAY(&encoder, rows, encode_row)
  PACK_ARRAY(&encoder, gaps, encode_gap)
  pack_end(&encoder);
  void *file = gzip_pack(encoder.messages.packed.items, encoder.messages.packed.count, size);
  messages_free(&encoder.messages);
  interner_clear(&encoder.strings);
  return file;
}
