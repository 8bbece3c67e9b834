#include <recording.pb-c.h>

#include "src/model/limits.h"
#include "src/model/messages.h"
#include "src/model/recording_formats.h"

// Only the first error is kept. Helpers return a safe default for a bad value, so callers need not
// check each one.
struct decoder {
  const Heapprof__Recording *in;
  struct recording *out;
  // From the file's indexes to the recording's, which has no item twice.
  ARRAY(uint32_t) modules, frames, stacks;
  int64_t cohort_bytes;
  char *problem;
};

static bool check(struct decoder *decoder, bool is_sound, const char *what) {
  if (!is_sound && decoder->problem == NULL)
    decoder->problem = must_format("it is a damaged recording: %s is missing or wrong", what);
  return is_sound;
}

static int64_t within(struct decoder *decoder, int64_t value, int64_t least, int64_t most,
                      const char *what) {
  return check(decoder, value >= least && value <= most, what) ? value : 0;
}

static uint64_t time_of(struct decoder *decoder, uint64_t value) {
  return check(decoder, value <= TIME_LIMIT, "a time") ? value : 0;
}

static int64_t bytes_of(struct decoder *decoder, int64_t value) {
  return within(decoder, value, 0, BYTES_LIMIT, "a size");
}

static int64_t rss_of(struct decoder *decoder, int64_t value) {
  return within(decoder, value, RSS_UNKNOWN, RSS_LIMIT, "a reading of RSS");
}

static uint32_t below(struct decoder *decoder, uint32_t value, size_t count, const char *what) {
  return check(decoder, value < count, what) ? value : 0;
}

static const char *string(struct decoder *decoder, uint32_t index) {
  return check(decoder, index < decoder->in->n_strings, "a name") ? decoder->in->strings[index]
                                                                  : "";
}

#define LOOK_UP(decoder, table, index)                                                             \
  (check(decoder, (index) < (decoder)->table.count, "one of its " #table)                          \
       ? (decoder)->table.items[index]                                                             \
       : 0)

static void decode_module(struct decoder *decoder, const Heapprof__Module *in) {
  struct module module = {.path = string(decoder, in->path),
                          .build_id = string(decoder, in->build_id),
                          .problem = string(decoder, in->problem),
                          .start = in->start,
                          .size = in->size,
                          .elf_start = in->elf_start,
                          .is_executable = in->is_executable};
  ARRAY_ADD(decoder->modules, recording_add_module(decoder->out, &module));
}

static void decode_frame(struct decoder *decoder, const Heapprof__Frame *in) {
  if (!check(decoder, in->n_lines > 0, "the name of a frame"))
    return;
  struct source_line *lines = must_alloc(in->n_lines, sizeof *lines);
  for (size_t i = 0; i < in->n_lines; i++)
    lines[i] = (struct source_line){string(decoder, in->lines[i]->function),
                                    string(decoder, in->lines[i]->system_name),
                                    string(decoder, in->lines[i]->file), in->lines[i]->line};
  struct frame frame = {.kind = below(decoder, in->kind, FRAME_KIND_COUNT, "the kind of a frame"),
                        .module = LOOK_UP(decoder, modules, in->module),
                        .address = in->address,
                        .is_unnamed = in->is_unnamed,
                        .line_count = (uint32_t)in->n_lines,
                        .lines = lines};
  ARRAY_ADD(decoder->frames, recording_add_frame(decoder->out, &frame));
  free(lines);
}

static void decode_stacks(struct decoder *decoder) {
  const Heapprof__Recording *in = decoder->in;
  ARRAY_ADD(decoder->stacks, EMPTY_STACK);
  check(decoder, in->n_stacks % 2 == 0 && in->n_stacks / 2 <= STACK_LIMIT, "the list of stacks");
  for (size_t i = 0; i < in->n_stacks && decoder->problem == NULL; i += 2) {
    uint32_t parent = LOOK_UP(decoder, stacks, in->stacks[i]);
    uint32_t frame = LOOK_UP(decoder, frames, in->stacks[i + 1]);
    ARRAY_ADD(decoder->stacks, recording_add_stack(decoder->out, parent, frame));
  }
}

static struct rss decode_rss(struct decoder *decoder, const Heapprof__Rss *in) {
  if (in == NULL)
    return (struct rss){0};
  return (struct rss){.anonymous = rss_of(decoder, in->anonymous),
                      .files = rss_of(decoder, in->files),
                      .shared = rss_of(decoder, in->shared),
                      .swapped = rss_of(decoder, in->swapped),
                      .highest = rss_of(decoder, in->highest),
                      .stack_size = rss_of(decoder, in->stack_size),
                      .threads = rss_of(decoder, in->threads)};
}

static struct rss_reading decode_reading(struct decoder *decoder, const Heapprof__Reading *in) {
  struct rss_reading reading = {.time = time_of(decoder, in->time),
                                .total = rss_of(decoder, in->total),
                                .anonymous = rss_of(decoder, in->anonymous),
                                .swapped = rss_of(decoder, in->swapped),
                                .heap =
                                    within(decoder, in->heap, RSS_UNKNOWN, BYTES_LIMIT, "a size"),
                                .cpu_time = in->cpu_time,
                                .freed = within(decoder, in->freed, 0, INT64_MAX, "a size"),
                                .shared = rss_of(decoder, in->shared),
                                .forked = rss_of(decoder, in->forked),
                                .is_split = in->is_split};
  for (size_t part = 0; part < in->n_parts && part < ANONYMOUS_PART_COUNT; part++)
    reading.parts[part] = within(decoder, in->parts[part], 0, RSS_LIMIT, "a reading of RSS");
  return reading;
}

static void decode_process(struct decoder *decoder, const Heapprof__Process *in) {
  struct recorded_process process = {
      .pid = in->pid,
      .owner = in->owner,
      .name = string(decoder, in->name),
      .command = string(decoder, in->command),
      .is_command = in->is_command,
      .has_no_profiled_parent = in->has_no_profiled_parent,
      .forked = in->forked,
      .ending = {below(decoder, in->ending, ENDING_KIND_COUNT, "an ending"), in->ending_code},
      .start = within(decoder, in->start, -TIME_LIMIT, TIME_LIMIT, "a time"),
      .observed_from = time_of(decoder, in->observed_from),
      .duration = time_of(decoder, in->duration),
      .tick = time_of(decoder, in->tick),
      .interval = bytes_of(decoder, in->interval),
      .peak_bytes = bytes_of(decoder, in->peak_bytes),
      .most_objects = bytes_of(decoder, in->most_objects),
      .allocator = in->allocator < ALLOCATOR_COUNT ? in->allocator : ALLOCATOR_UNKNOWN,
      .has_mappings = in->has_mappings,
      .pages_are_refused = in->pages_are_refused,
      .most_anonymous = rss_of(decoder, in->most_anonymous),
      .rss = decode_rss(decoder, in->rss)};
  process.tick = max_u64(process.tick, longest_tick(process.duration, 0));
  for (size_t i = 0; i < in->n_readings; i++) {
    check(decoder, i == 0 || in->readings[i - 1]->time <= in->readings[i]->time, "a time");
    ARRAY_ADD(process.readings, decode_reading(decoder, in->readings[i]));
  }
  recording_add_process(decoder->out, &process);
  free(process.readings.items);
}

static struct timeline *decode_timeline(struct decoder *decoder, const Heapprof__Row *in) {
  if (in->n_cohorts + in->n_lifetimes == 0 ||
      !check(decoder, in->n_cohorts % 3 == 0 && in->n_lifetimes <= LIFETIME_CLASSES, "a timeline"))
    return NULL;
  const int64_t longest = TIME_LIMIT / FINEST_TICK;
  size_t count = in->n_cohorts / 3;
  struct cohort *cohorts = must_alloc(count, sizeof *cohorts);
  for (size_t i = 0; i < count; i++) {
    const int64_t *numbers = (const int64_t *)in->cohorts + 3 * i;
    uint64_t born = within(decoder, numbers[0], 0, longest, "a time") * FINEST_TICK;
    uint64_t lifetime = within(decoder, numbers[1], 0, longest, "a time") * FINEST_TICK;
    int64_t bytes = within(decoder, numbers[2], 0, BYTES_LIMIT - decoder->cohort_bytes, "a size");
    cohorts[i] = (struct cohort){born, lifetime == 0 ? STILL_LIVE : born + lifetime, bytes};
    decoder->cohort_bytes += bytes;
  }
  struct timeline *timeline = timeline_of_cohorts(cohorts, count);
  for (size_t i = 0; i < in->n_lifetimes; i++)
    timeline_add_lifetime(&timeline, i, bytes_of(decoder, (int64_t)in->lifetimes[i]));
  free(cohorts);
  return timeline;
}

static void decode_row(struct decoder *decoder, const Heapprof__Row *in) {
  if (!check(decoder, in->n_amounts >= (size_t)2 * MEASURE_COUNT, "an amount"))
    return;
  struct row row = {.process =
                        below(decoder, in->process, decoder->out->processes.count, "a process"),
                    .stack = LOOK_UP(decoder, stacks, in->stack),
                    .thread = string(decoder, in->thread),
                    .block_size = bytes_of(decoder, in->block_size),
                    .kind = below(decoder, in->kind, ROW_KIND_COUNT, "the kind of a row"),
                    .cut = below(decoder, in->cut, CUT_COUNT, "the end of a stack"),
                    .entry = in->entry,
                    .inherited = in->inherited,
                    .timeline = decode_timeline(decoder, in)};
  for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
    row.amounts[measure] = (struct amount){in->amounts[2 * measure], in->amounts[2 * measure + 1]};
  recording_add_row(decoder->out, &row);
  timeline_release(row.timeline);
}

static void decode_gap(struct decoder *decoder, const Heapprof__Gap *in) {
  struct gap gap = {.reason = below(decoder, in->reason, GAP_REASON_COUNT, "the reason for a gap"),
                    .pid = in->pid,
                    .owner = in->owner,
                    .name = string(decoder, in->name),
                    .count = within(decoder, in->count, 0, INT64_MAX, "a count"),
                    .detail = string(decoder, in->detail)};
  recording_add_gap(decoder->out, &gap);
}

#define DECODE_EACH(decoder, field, decode)                                                        \
  for (size_t i = 0; i < (decoder)->in->n_##field && (decoder)->problem == NULL; i++)              \
    decode(decoder, (decoder)->in->field[i]);

static void decode_all(struct decoder *decoder) {
  const Heapprof__Recording *in = decoder->in;
  struct recording *out = decoder->out;
  check(decoder, in->version == RECORDING_VERSION, "its version");
  out->finished = in->finished;
  out->wall_time = in->wall_time;
  out->duration = time_of(decoder, in->duration);
  out->peak_time = time_of(decoder, in->peak_time);
  out->interval = bytes_of(decoder, in->interval);
  out->highest_rss = rss_of(decoder, in->highest_rss);
  DECODE_EACH(decoder, modules, decode_module)
  DECODE_EACH(decoder, frames, decode_frame)
  decode_stacks(decoder);
  DECODE_EACH(decoder, processes, decode_process)
  DECODE_EACH(decoder, rows, decode_row)
  DECODE_EACH(decoder, gaps, decode_gap)
}

struct recording *recording_decode_format_2(const void *data, size_t size, char **problem) {
  struct messages messages = {0};
  struct decoder decoder = {.out = recording_new()};
  decoder.in =
      messages_parse(&messages, &heapprof__recording__descriptor, data, size, &decoder.problem);
  if (decoder.in != NULL && decoder.in->version > RECORDING_VERSION)
    decoder.problem = recording_is_too_new(decoder.in->version);
  else if (decoder.in != NULL && decoder.in->n_strings > 0 &&
           decoder.in->row_count == decoder.in->n_rows)
    decode_all(&decoder);
  else if (decoder.problem == NULL)
    decoder.problem = must_copy_text("it is a truncated or damaged recording");
  free(decoder.modules.items);
  free(decoder.frames.items);
  free(decoder.stacks.items);
  messages_free(&messages);
  *problem = decoder.problem;
  return recording_if_sound(decoder.out, problem);
}
