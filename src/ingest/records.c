#include "src/ingest/records.h"

#include <string.h>

#include "src/heap/budget.h"
#include "src/heap/ownership.h"
#include "src/ingest/script_records.h"
#include "src/symbols/binaries.h"
#include "src/symbols/jit/jit_names.h"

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
    [WIRE_MAP] = sizeof(struct wire_map),
    [WIRE_UNMAP] = sizeof(struct wire_unmap),
    [WIRE_INTERPRETER] = sizeof(struct wire_interpreter),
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
  case WIRE_MAP:
    return max_u64(process->clock, ((const struct wire_map *)record)->time);
  case WIRE_UNMAP:
    return max_u64(process->clock, ((const struct wire_unmap *)record)->time);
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
    ownership_begin_replay(process);
    mapping_set_clear(&process->mappings);
    sites_forget_ids(process);
    process->blind.out_of_date = true;
  } else if (status->header.type == WIRE_REPLAY_END) {
    ownership_end_replay(process);
    process->blind.out_of_date = false;
  }
}

static void release_binary(void *binary) {
  binary_release(binary);
}

static void release_jit_names(void *names) {
  jit_names_release(names);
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
    struct code code = {.kind = FRAME_NATIVE,
                        .names = binary_open(process->heap->binaries, &process->identity, module),
                        .release_names = release_binary,
                        .elf_start = module->start - module->bias,
                        .size = module->end - module->start,
                        .is_executable = module->is_executable};
    ARRAY_ADD(process->modules, (struct loaded_module){code_get(&process->heap->tree, &code),
                                                       module->start, module->end});
  }
  return NULL;
}

// A forked child runs code that was generated, and published, by its parent.
static struct code *generated_code_of(struct process *process, int ancestors) {
  if (process->generated_code != NULL)
    return process->generated_code;
  struct heap *heap = process->heap;
  struct process *parent = ancestors > 0 ? heap_find_parent(process) : NULL;
  struct code code = {.kind = FRAME_JIT,
                      .names =
                          jit_names_new(binary_store_opener(heap->binaries), &process->identity),
                      .release_names = release_jit_names};
  if (parent != NULL)
    jit_names_inherit(code.names, generated_code_of(parent, ancestors - 1)->names);
  return process->generated_code = code_get(&heap->tree, &code);
}

// Now, as the parent may have left the heap by the time of the child's first such frame.
static void inherit_generated_code(struct process *process) {
  const struct process *parent = heap_find_parent(process);
  if (parent != NULL && parent->generated_code != NULL)
    generated_code_of(process, 1);
}

static bool frame_is_sound(const struct process *process, uint64_t address, uint16_t module_id) {
  if (address & WIRE_SCRIPT_BIT)
    return module_id == 0 && script_frame_is_sound(process, address);
  if (module_id == 0 || module_id > process->modules.count)
    return module_id == 0;
  const struct loaded_module *module = &process->modules.items[module_id - 1];
  return address >= module->start && address < module->end;
}

static struct heap_call *add_call(struct process *process, struct heap_call *caller,
                                  uint64_t address, uint16_t module_id) {
  struct heap_call_tree *tree = &process->heap->tree;
  if (address & WIRE_SCRIPT_BIT)
    return script_add_call(process, caller, address);
  if (module_id == 0)
    return call_get(tree, caller, generated_code_of(process, MOST_JIT_ANCESTORS), address);
  const struct loaded_module *module = &process->modules.items[module_id - 1];
  return call_get(tree, caller, module->code, address - module->start + module->code->elf_start);
}

static const char *apply_stack(struct process *process, const struct wire_stack *record) {
  _Static_assert((int)WIRE_STACK_BAD_FRAME == CUT_BAD_FRAME, "the two have the same values");
  if (record->depth > WIRE_MAX_DEPTH)
    return "sent a stack above the limit of 1,024 frames";
  const uint16_t *module_ids = (const uint16_t *)(record->frames + record->depth);
  uint32_t id = record->header.id;
  if (sizeof *record + record->depth * (sizeof *record->frames + sizeof *module_ids) >
          record->header.size ||
      id == 0 || id >= WIRE_MAX_STACKS)
    return malformed;
  for (size_t i = 0; i < record->depth; i++)
    if (!frame_is_sound(process, record->frames[i], module_ids[i]))
      return malformed;

  char thread[WIRE_NAME_SIZE + 1] = "";
  memcpy(thread, record->thread, WIRE_NAME_SIZE);
  struct site key = {
      .thread = thread, .cut = min_u64(record->end, CUT_BAD_FRAME), .entry = record->entry};
  for (size_t i = record->depth; i-- > 0;) {
    key.stack = add_call(process, key.stack, record->frames[i], module_ids[i]);
    if (i > 0 && i == record->hole_at)
      key.stack = call_get(&process->heap->tree, key.stack, NULL, CALL_HOLE);
  }
  site_set_id(process, id, site_get(process, &key));
  return NULL;
}

static const char *apply_alloc(struct process *process, const struct wire_alloc *record) {
  struct site *site = site_of_id(&process->rows, record->header.id);
  if (site == NULL || record->address == 0 || record->size >= WIRE_MAX_BLOCK)
    return malformed;
  enum row_kind kind = site->entry == WIRE_ENTRY_PYTHON_OBJECT ? ROW_POOL : ROW_HEAP;
  ownership_add(process, site, kind, record, record->header.type != WIRE_ALLOC);
  process->heap->events++;
  return NULL;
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
    ownership_remove(process, ((const struct wire_free *)record)->address);
    process->heap->events++;
    return NULL;
  case WIRE_ALLOC:
  case WIRE_RESTORE:
    problem = apply_alloc(process, (const struct wire_alloc *)record);
    break;
  case WIRE_STACK:
    problem = apply_stack(process, (const struct wire_stack *)record);
    break;
  case WIRE_MAP:
    problem = mapping_set_add(process, (const struct wire_map *)record) ? NULL : malformed;
    break;
  case WIRE_UNMAP:
    problem = mapping_set_remove(process, (const struct wire_unmap *)record) ? NULL : malformed;
    break;
  case WIRE_SLABS:
    block_pages_note_slabs(process, record);
    break;
  case WIRE_MODULE:
    return apply_module(process, (const struct wire_module *)record);
  case WIRE_FUNCTION:
    problem =
        script_apply_function(process, (const struct wire_function *)record) ? NULL : malformed;
    break;
  case WIRE_INTERPRETER:
    script_apply_interpreter(process, (const struct wire_interpreter *)record);
    return NULL;
  case WIRE_REPLAY_BEGIN:
    inherit_generated_code(process);
    __attribute__((fallthrough));
  case WIRE_REPLAY_END:
  case WIRE_LOSS:
    apply_status(process, (const struct wire_status *)record);
    return NULL;
  default:
    return NULL;
  }
  if (problem == NULL && process_is_over_limit(process))
    return "needed more of the collector's memory than --memory-per-process allows";
  return problem;
}
