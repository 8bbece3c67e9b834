#include "src/model/recording.h"

#include "src/base/text.h"
#include "src/common/hash.h"

struct recording *recording_new(void) {
  struct recording *recording = NEW(struct recording);
  recording->finished = recording->has_timeline = recording->has_allocated = true;
  recording_add_module(recording, &(struct module){0});
  ARRAY_ADD(recording->stacks, (struct stack){0, 0});
  return recording;
}

void recording_free(struct recording *recording) {
  if (recording == NULL)
    return;
  ARRAY_EACH(frame, recording->frames)
    free((void *)frame->lines);
  ARRAY_EACH(process, recording->processes)
    free(process->readings.items);
  ARRAY_EACH(row, recording->rows)
    timeline_release(row->timeline);
  free(recording->modules.items);
  free(recording->frames.items);
  free(recording->stacks.items);
  free(recording->processes.items);
  free(recording->rows.items);
  free(recording->gaps.items);
  free(recording->comments.items);
  map_clear(&recording->known_modules);
  map_clear(&recording->known_frames);
  map_clear(&recording->known_stacks);
  interner_clear(&recording->strings);
  free(recording);
}

void recording_copy_header(struct recording *to, const struct recording *from) {
  to->wall_time = from->wall_time;
  to->duration = from->duration;
  to->peak_time = from->peak_time;
  to->interval = from->interval;
  to->highest_rss = from->highest_rss;
  to->finished = from->finished;
  to->has_timeline = from->has_timeline;
  to->has_allocated = from->has_allocated;
  to->is_of_mappings = from->is_of_mappings;
}

const char *recording_intern(struct recording *recording, const char *text) {
  if (text == NULL || text_is_clean(text))
    return intern(&recording->strings, text != NULL ? text : "");
  return intern_and_free(&recording->strings, text_clean(text));
}

// What a map's `matches` needs to compare the item at an index with the one that is wanted.
struct wanted {
  const struct recording *recording;
  const void *item;
};

static bool same_module(const void *number, const void *key) {
  const struct wanted *wanted = key;
  const struct module *a = &wanted->recording->modules.items[(uintptr_t)number - 1];
  const struct module *b = wanted->item;
  return a->path == b->path && a->build_id == b->build_id && a->start == b->start &&
         a->size == b->size && a->elf_start == b->elf_start;
}

uint32_t recording_add_module(struct recording *recording, const struct module *module) {
  struct module copy = *module;
  copy.path = recording_intern(recording, copy.path);
  copy.build_id = recording_intern(recording, copy.build_id);
  copy.problem = recording_intern(recording, copy.problem);
  uint64_t hash =
      hash_mix(hash_add(hash_add((uintptr_t)copy.path, (uintptr_t)copy.build_id), copy.start));
  uintptr_t number = (uintptr_t)map_find(&recording->known_modules, hash, same_module,
                                         &(struct wanted){recording, &copy});
  if (number == 0) {
    ARRAY_ADD(recording->modules, copy);
    number = recording->modules.count;
    map_add(&recording->known_modules, hash, (void *)number);
  } else if (*copy.problem != '\0') {
    recording->modules.items[number - 1].problem = copy.problem;
  }
  return (uint32_t)number - 1;
}

static bool same_frame(const void *number, const void *key) {
  const struct wanted *wanted = key;
  const struct frame *a = &wanted->recording->frames.items[(uintptr_t)number - 1];
  const struct frame *b = wanted->item;
  bool same = a->kind == b->kind && a->module == b->module && a->address == b->address &&
              a->line_count == b->line_count;
  for (uint32_t i = 0; same && i < a->line_count; i++)
    same = a->lines[i].function == b->lines[i].function && a->lines[i].file == b->lines[i].file &&
           a->lines[i].system_name == b->lines[i].system_name &&
           a->lines[i].line == b->lines[i].line;
  return same;
}

uint32_t recording_add_frame(struct recording *recording, const struct frame *frame) {
  struct frame copy = *frame;
  struct source_line *lines = must_copy(frame->lines, frame->line_count * sizeof *lines);
  uint64_t hash = hash_add(frame->module, frame->address);
  for (struct source_line *line = lines; line < lines + frame->line_count; line++) {
    line->function = recording_intern(recording, line->function);
    line->system_name = recording_intern(recording, line->system_name);
    line->file = recording_intern(recording, line->file);
    hash = hash_add(hash_add(hash_add(hash, (uintptr_t)line->function), (uintptr_t)line->file),
                    (uint64_t)line->line);
  }
  copy.lines = lines;
  hash = hash_mix(hash);
  uintptr_t number = (uintptr_t)map_find(&recording->known_frames, hash, same_frame,
                                         &(struct wanted){recording, &copy});
  if (number != 0) {
    free(lines);
    return (uint32_t)number - 1;
  }
  ARRAY_ADD(recording->frames, copy);
  map_add(&recording->known_frames, hash, (void *)recording->frames.count);
  return (uint32_t)recording->frames.count - 1;
}

uint32_t recording_add_placeholder(struct recording *recording, const char *name) {
  struct source_line line = {name, name, "", 0};
  return recording_add_frame(
      recording, &(struct frame){.kind = FRAME_LEFT_OUT, .line_count = 1, .lines = &line});
}

uint32_t recording_other_stacks(struct recording *recording) {
  return recording_add_stack(recording, EMPTY_STACK,
                             recording_add_placeholder(recording, OTHER_STACKS_FRAME));
}

uint32_t recording_add_unnamed_frame(struct recording *recording, enum frame_kind kind,
                                     uint32_t module, uint64_t address) {
  const struct module *in = &recording->modules.items[module];
  const char *place = kind == FRAME_JIT ? "[generated]" : basename(in->path);
  char *name = must_format("%s%s0x%lx", place, *place != '\0' ? "+" : "",
                           address - in->start + in->elf_start);
  struct source_line line = {name, name, "", 0};
  uint32_t frame =
      recording_add_frame(recording, &(struct frame){kind, module, address, true, 1, &line});
  free(name);
  return frame;
}

uint32_t recording_add_stack(struct recording *recording, uint32_t parent, uint32_t frame) {
  uint64_t hash = hash_mix((uint64_t)parent << 32 | frame);
  uintptr_t number = (uintptr_t)map_find(&recording->known_stacks, hash, NULL, NULL);
  if (number == 0) {
    ARRAY_ADD(recording->stacks, (struct stack){parent, frame});
    number = recording->stacks.count;
    map_add(&recording->known_stacks, hash, (void *)number);
  }
  return (uint32_t)number - 1;
}

uint32_t recording_add_process(struct recording *recording,
                               const struct recorded_process *process) {
  struct recorded_process copy = *process;
  copy.name = recording_intern(recording, copy.name);
  copy.command = recording_intern(recording, copy.command);
  copy.readings.capacity = copy.readings.count;
  copy.readings.items =
      must_copy(copy.readings.items, copy.readings.count * sizeof *copy.readings.items);
  ARRAY_ADD(recording->processes, copy);
  if (copy.interval > recording->interval)
    recording->interval = copy.interval;
  return (uint32_t)recording->processes.count - 1;
}

uint32_t recording_add_row(struct recording *recording, const struct row *row) {
  struct row copy = *row;
  copy.thread = recording_intern(recording, copy.thread);
  timeline_share(copy.timeline);
  ARRAY_ADD(recording->rows, copy);
  return (uint32_t)recording->rows.count - 1;
}

void recording_add_gap(struct recording *recording, const struct gap *gap) {
  struct gap copy = *gap;
  copy.name = recording_intern(recording, copy.name);
  copy.detail = recording_intern(recording, copy.detail);
  ARRAY_ADD(recording->gaps, copy);
}

struct amount recording_total(const struct recording *recording, enum measure measure) {
  struct amount total = {0, 0};
  ARRAY_EACH(row, recording->rows)
    if (row_is_heap(row))
      total = amount_plus(total, row_amount(recording, row, measure));
  return total;
}

// `reasons` has a bit for each. Counts come from processes and files, so the sum saturates.
static int64_t count_gaps(const struct recording *recording, unsigned reasons) {
  uint64_t count = 0;
  ARRAY_EACH(gap, recording->gaps)
    if (reasons >> gap->reason & 1)
      count = min_u64(count + min_u64((uint64_t)gap->count, INT64_MAX), INT64_MAX);
  return (int64_t)count;
}

int64_t recording_lost_events(const struct recording *recording) {
  return count_gaps(recording,
                    1U << GAP_OUT_OF_DATE | 1U << GAP_LOST_EVENTS | 1U << GAP_SKIPPED_EVENTS);
}

int64_t recording_unfollowed_processes(const struct recording *recording) {
  return count_gaps(recording, 1U << GAP_DROPPED | 1U << GAP_LOST_CHILDREN |
                                   1U << GAP_LOST_AT_EXEC | 1U << GAP_NEVER_CONNECTED |
                                   1U << GAP_REFUSED | 1U << GAP_OTHER_COLLECTOR);
}

size_t recording_memory(const struct recording *recording) {
  size_t slots = recording->known_frames.capacity + recording->known_stacks.capacity;
  size_t memory = recording->strings.bytes + slots * sizeof(struct map_slot) +
                  recording->stacks.count * sizeof(struct stack) +
                  recording->gaps.count * sizeof(struct gap);
  ARRAY_EACH(frame, recording->frames)
    memory += sizeof *frame + frame->line_count * sizeof *frame->lines;
  ARRAY_EACH(process, recording->processes)
    memory += sizeof *process + process->readings.count * sizeof *process->readings.items;
  ARRAY_EACH(row, recording->rows)
    memory += sizeof *row + timeline_memory(row->timeline);
  return memory;
}
