#include "src/heap/records.h"

#include <string.h>

#include "src/heap/holdings.h"

#define LARGEST_MODULE (UINT64_C(1) << 44)

enum { MOST_JIT_ANCESTORS = 8 };

static const char malformed[] = "sent a malformed record";

// Later versions may add types, and add fields at the end of those with a fixed size.
static const uint16_t smallest_sizes[] = {
    [WIRE_REPLAY_BEGIN] = sizeof(struct wire_status),
    [WIRE_REPLAY_END] = sizeof(struct wire_status),
    [WIRE_MODULE] = sizeof(struct wire_module) + 1,
    [WIRE_STACK] = sizeof(struct wire_stack),
    [WIRE_ALLOC] = sizeof(struct wire_alloc),
    [WIRE_RESTORE] = sizeof(struct wire_alloc),
    [WIRE_FREE] = sizeof(struct wire_free),
    [WIRE_LOSS] = sizeof(struct wire_status),
};

const char *hello_check(const struct wire_hello *hello) {
  if (hello->version != WIRE_VERSION)
    return "uses a newer libheapprof.so than this heapprof understands";
  if (hello->size < sizeof *hello || hello->interval == 0 || hello->interval > WIRE_MAX_INTERVAL ||
      hello->pid <= 0)
    return "sent a malformed hello";
  return NULL;
}

const char *record_check_header(const struct wire_header *record) {
  if (record->size > WIRE_MAX_RECORD)
    return "sent a record above the limit of 16 KiB";
  if (record->type == 0 || record->size < sizeof *record || record->size % WIRE_ALIGNMENT != 0 ||
      (record->type < COUNT_OF(smallest_sizes) && record->size < smallest_sizes[record->type]))
    return malformed;
  return NULL;
}

uint64_t record_time(const struct process *process, const struct wire_header *record) {
  switch (record->type) {
  case WIRE_ALLOC:
    return max_u64(process->clock, ((const struct wire_alloc *)record)->time);
  case WIRE_FREE:
    return max_u64(process->clock, ((const struct wire_free *)record)->time);
  case WIRE_REPLAY_BEGIN:
    return max_u64(process->clock, ((const struct wire_status *)record)->time);
  default:
    return process->clock;
  }
}

static void apply_status(struct process *process, const struct wire_status *status) {
  process->blind.skipped = max_u64(process->blind.skipped, status->skipped);
  process->blind.lost = max_u64(process->blind.lost, status->lost);
  if (status->header.type == WIRE_REPLAY_BEGIN) {
    holdings_release_all(process);
    process->sites_by_id.count = 0;
    process->replaying = process->blind.out_of_date = true;
  } else if (status->header.type == WIRE_REPLAY_END) {
    process->counted_until = status->time;
    process->replaying = process->blind.out_of_date = false;
  }
}

static const char *apply_module(struct process *process, const struct wire_module *module) {
  size_t path_room = min_u64(module->header.size - sizeof *module, WIRE_MAX_PATH);
  if (module->header.id == 0 || module->header.id > process->modules.count + 1 ||
      module->start >= module->end || module->end - module->start > LARGEST_MODULE ||
      module->build_id_size > WIRE_MAX_BUILD_ID || memchr(module->path, 0, path_room) == NULL)
    return malformed;
  if (module->header.id > WIRE_MAX_MODULES)
    return "sent more than the limit of 65,535 modules";
  if (module->header.id > process->modules.count) { // a replay repeats the earlier ones
    struct code *code = code_of_module(&process->heap->store, &process->identity, module);
    ARRAY_ADD(process->modules, (struct loaded_module){code, module->start, module->end});
  }
  return NULL;
}

static struct process *parent_of(const struct process *child) {
  ARRAY_EACH(item, child->heap->processes)
    if (child->parent_image != 0 && (*item)->image == child->parent_image &&
        (*item)->identity.start_time < child->identity.start_time && (*item)->owner == child->owner)
      return *item;
  return NULL;
}

// A forked child runs code that was generated, and published, by its parent.
static struct code *generated_code_of(struct process *process, int ancestors) {
  if (process->generated_code == NULL) {
    struct process *parent = ancestors > 0 ? parent_of(process) : NULL;
    struct code *inherited = parent == NULL ? NULL : generated_code_of(parent, ancestors - 1);
    process->generated_code = code_of_runtime(&process->heap->store, &process->identity, inherited);
  }
  return process->generated_code;
}

static bool place_frame(struct process *process, uint64_t address, uint16_t module_id,
                        struct frame *frame) {
  if (module_id == 0) {
    *frame = (struct frame){generated_code_of(process, MOST_JIT_ANCESTORS), address};
    return true;
  }
  if (module_id > process->modules.count)
    return false;
  const struct loaded_module *module = &process->modules.items[module_id - 1];
  *frame = (struct frame){module->code, address - module->start + module->code->elf_start};
  return address >= module->start && address < module->end;
}

static const char *apply_stack(struct process *process, const struct wire_stack *record) {
  if (record->depth > WIRE_MAX_DEPTH)
    return "sent a stack above the limit of 1,024 frames";
  const uint16_t *module_ids = (const uint16_t *)(record->frames + record->depth);
  uint32_t id = record->header.id;
  if (sizeof *record + record->depth * (sizeof *record->frames + sizeof *module_ids) >
          record->header.size ||
      id == 0 || id >= WIRE_MAX_STACKS)
    return malformed;
  struct frame frames[WIRE_MAX_DEPTH];
  for (size_t i = 0; i < record->depth; i++)
    if (!place_frame(process, record->frames[i], module_ids[i], &frames[i]))
      return malformed;

  struct stack *stack = stack_intern(&process->heap->store, record, frames);
  while (process->sites_by_id.count <= id)
    ARRAY_ADD(process->sites_by_id, NULL);
  process->sites_by_id.items[id] = tally_set_site(&process->tallies, stack);
  stack_release(&process->heap->store, stack);
  return NULL;
}

static const char *apply_alloc(struct process *process, const struct wire_alloc *record) {
  uint32_t id = record->header.id;
  if (id >= process->sites_by_id.count || process->sites_by_id.items[id] == NULL ||
      record->address == 0 || record->size > WIRE_MAX_BLOCK)
    return malformed;
  holdings_add(process, process->sites_by_id.items[id], record, record->header.type != WIRE_ALLOC);
  if (!process->replaying)
    process->counted_until = process->clock;
  process->heap->events++;
  return NULL;
}

// Roughly: the overhead of maps and of the allocator is taken as a fixed sum for each item.
static bool is_over_memory_limit(const struct process *process) {
  enum { OVERHEAD = 64 };
  const struct tally_set *tallies = &process->tallies;
  uint64_t memory = process->samples.memory + tallies->frame_count * sizeof(struct frame) +
                    tallies->all.count * (sizeof(struct tally) + OVERHEAD) +
                    tallies->sites.count * (sizeof(struct site) + sizeof(struct stack) + OVERHEAD) +
                    process->sites_by_id.capacity * sizeof(struct site *);
  return memory > process->heap->process_memory_limit;
}

void record_prefetch(const struct process *process, const struct wire_header *record) {
  _Static_assert(offsetof(struct wire_alloc, address) == offsetof(struct wire_free, address),
                 "one read serves both");
  if (record->size >= sizeof(struct wire_free) &&
      (record->type == WIRE_ALLOC || record->type == WIRE_RESTORE || record->type == WIRE_FREE))
    sample_map_prefetch(&process->samples, ((const struct wire_free *)record)->address);
}

const char *record_apply(struct process *process, const struct wire_header *record) {
  const char *problem = NULL;
  process->clock = record_time(process, record);
  switch (record->type) {
  case WIRE_FREE:
    holdings_remove(process, ((const struct wire_free *)record)->address);
    process->heap->events++;
    return NULL;
  case WIRE_ALLOC:
  case WIRE_RESTORE:
    problem = apply_alloc(process, (const struct wire_alloc *)record);
    break;
  case WIRE_STACK:
    problem = apply_stack(process, (const struct wire_stack *)record);
    break;
  case WIRE_MODULE:
    return apply_module(process, (const struct wire_module *)record);
  case WIRE_REPLAY_BEGIN:
  case WIRE_REPLAY_END:
  case WIRE_LOSS:
    apply_status(process, (const struct wire_status *)record);
    return NULL;
  default:
    return NULL;
  }
  if (problem == NULL && is_over_memory_limit(process))
    return "needed more of the collector's memory than --memory-per-process allows";
  return problem;
}
