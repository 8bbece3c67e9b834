#include "src/outputs/symbolize.h"

#include "src/common/hash.h"

// A frame that has become a location of the profile.
struct placed_frame {
  struct frame frame;
  struct source_line generated; // what generated code was called at the time
  uint32_t location;
  bool is_operator_new;
};

struct symbolizing {
  struct profile *profile;
  struct map mappings; // from a code to its index plus one
  struct map frames, polled, explained;
  size_t unnamed_generated;
};

static const char *cut_label(enum wire_stack_end end) {
  switch (end) {
  case WIRE_STACK_WHOLE:
    return NULL;
  case WIRE_STACK_TOO_DEEP:
    return "too deep";
  case WIRE_STACK_UNKNOWN_CODE:
    return "unknown code";
  default:
    return "bad frame";
  }
}

static uint32_t mapping_of(struct symbolizing *work, struct code *code) {
  uint64_t hash = hash_mix((uintptr_t)code);
  uintptr_t mapping = (uintptr_t)map_find(&work->mappings, hash, NULL, NULL);
  if (mapping != 0)
    return (uint32_t)mapping;
  struct profile_mapping entry = {.start = code->shown_start,
                                  .limit = code->shown_start + code->size,
                                  .path = binary_path(code->binary),
                                  .build_id = binary_build_id(code->binary)};
  mapping = profile_add_mapping(work->profile, &entry) + 1;
  map_add(&work->mappings, hash, (void *)mapping);
  return (uint32_t)mapping;
}

// Most problems come to light only once an address has been looked up.
static void explain_unnamed(struct symbolizing *work, struct binary *binary) {
  const char *problem = binary_problem(binary);
  uint64_t hash = hash_mix((uintptr_t)binary);
  if (problem == NULL || map_find(&work->explained, hash, NULL, NULL) != NULL)
    return;
  map_add(&work->explained, hash, binary);
  profile_add_comment(work->profile, PROFILE_WARNING "%s %s, so its frames have no names.",
                      binary_path(binary), problem);
}

// pprof takes the first mapping for the program's: give it the one behind the most live bytes.
static void add_main_mapping(struct symbolizing *work, const struct snapshot *snapshot) {
  struct code *best = NULL;
  uint64_t most = 0;
  ARRAY_EACH(row, snapshot->rows) {
    for (size_t i = 0; i < row->stack->depth && (best == NULL || row->live.bytes > most); i++) {
      if (row->stack->frames[i].code->is_executable) {
        best = row->stack->frames[i].code;
        most = row->live.bytes;
      }
    }
  }
  if (best != NULL)
    mapping_of(work, best);
}

static void place_in_binary(struct symbolizing *work, struct placed_frame *placed) {
  struct code *code = placed->frame.code;
  uint64_t address = placed->frame.address;
  struct profile_location location = {.address = address - code->elf_start + code->shown_start,
                                      .mapping = mapping_of(work, code)};
  location.line_count = (uint32_t)binary_resolve(code->binary, address, &location.lines);
  struct source_line unnamed = {"", "", "", 0};
  char *name = NULL;
  if (location.line_count == 0) {
    explain_unnamed(work, code->binary);
    name = must_format("%s+0x%lx", basename(binary_path(code->binary)), address);
    unnamed.function = unnamed.system_name = name;
    location.lines = &unnamed;
    location.line_count = 1;
  }
  const struct source_line *outermost = &location.lines[location.line_count - 1];
  placed->is_operator_new = strncmp(outermost->function, "operator new", 12) == 0;
  placed->location = profile_add_location(work->profile, &location);
  free(name);
}

static void place_in_generated_code(struct symbolizing *work, struct placed_frame *placed) {
  struct source_line line = placed->generated;
  char *name = NULL;
  if (line.function == NULL) {
    name = must_format("[generated]+0x%lx", placed->frame.address);
    line = (struct source_line){name, name, "", 0};
    work->unnamed_generated++;
  }
  struct profile_location location = {placed->frame.address, 0, 1, &line};
  placed->location = profile_add_location(work->profile, &location);
  free(name);
}

static bool same_frame(const void *item, const void *key) {
  const struct placed_frame *a = item, *b = key;
  return a->frame.code == b->frame.code && a->frame.address == b->frame.address &&
         a->generated.function == b->generated.function && a->generated.file == b->generated.file &&
         a->generated.line == b->generated.line;
}

static void name_generated(struct symbolizing *work, struct placed_frame *key, uint64_t time) {
  struct jit_names *names = key->frame.code->jit;
  if (map_find(&work->polled, hash_mix((uintptr_t)names), NULL, NULL) == NULL) {
    map_add(&work->polled, hash_mix((uintptr_t)names), names);
    jit_names_poll(names);
  }
  struct source_line line;
  if (jit_names_resolve(names, key->frame.address, time, &line))
    key->generated = line;
}

static const struct placed_frame *place(struct symbolizing *work, struct frame frame,
                                        uint64_t time) {
  struct placed_frame key = {.frame = frame};
  if (frame.code->jit != NULL)
    name_generated(work, &key, time);
  uint64_t hash = hash_mix(hash_add((uintptr_t)frame.code, frame.address));
  struct placed_frame *placed = map_find(&work->frames, hash, same_frame, &key);
  if (placed == NULL) {
    placed = must_copy(&key, sizeof key);
    (frame.code->jit != NULL ? place_in_generated_code : place_in_binary)(work, placed);
    map_add(&work->frames, hash, placed);
  }
  return placed;
}

static void add_sample(struct symbolizing *work, const struct snapshot *snapshot,
                       const struct snapshot_row *row) {
  uint32_t locations[WIRE_MAX_DEPTH], depth = 0;
  const struct stack *stack = row->stack;
  for (size_t i = 0; i < stack->depth; i++) {
    const struct placed_frame *placed = place(work, stack->frames[i], row->time);
    // The leaf is the caller of new, whether or not this operator new is built on malloc.
    if (depth > 0 || !placed->is_operator_new || i + 1 == stack->depth)
      locations[depth++] = placed->location;
  }
  const struct snapshot_process *process = &snapshot->processes.items[row->process];
  struct profile_sample sample = {
      .values = {(int64_t)row->allocated.objects, (int64_t)row->allocated.bytes,
                 (int64_t)row->live.objects, (int64_t)row->live.bytes},
      .locations = locations,
      .depth = depth,
      .pid = process->pid,
      .process = process->name,
      .thread = stack->thread[0] != '\0' ? stack->thread : NULL,
      .cut = cut_label(stack->end),
      .block_size = (int64_t)row->block_size,
      .inherited = row->inherited,
  };
  profile_add_sample(work->profile, &sample);
}

struct profile *snapshot_symbolize(const struct snapshot *snapshot) {
  struct symbolizing work = {.profile = profile_new()};
  work.profile->period = (int64_t)snapshot->interval;
  work.profile->time_nanos = (int64_t)snapshot->wall_time;
  work.profile->duration_nanos = (int64_t)snapshot->duration;
  ARRAY_EACH(comment, snapshot->comments)
    profile_add_comment(work.profile, "%s", *comment);
  add_main_mapping(&work, snapshot);
  ARRAY_EACH(row, snapshot->rows)
    add_sample(&work, snapshot, row);
  if (work.unnamed_generated > 0)
    profile_add_comment(work.profile, COMMENT_UNNAMED_JIT "%zu addresses", work.unnamed_generated);

  struct placed_frame *placed;
  MAP_EACH(placed, &work.frames)
    free(placed);
  map_clear(&work.frames);
  map_clear(&work.mappings);
  map_clear(&work.polled);
  map_clear(&work.explained);
  return work.profile;
}
