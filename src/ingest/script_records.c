#include "src/ingest/script_records.h"

#include <string.h>

// With its allocator's headers and its share of the map.
enum { FUNCTION_MEMORY = sizeof(struct code) + 64 };

static struct code *function_of_id(const struct process *process, uint32_t id) {
  return id < process->functions.count ? process->functions.items[id] : NULL;
}

static void define(struct process *process, uint32_t id, const char *texts, size_t size) {
  if (function_of_id(process, id) != NULL) // a replay repeats it
    return;
  while (process->functions.count <= id)
    ARRAY_ADD(process->functions, NULL);
  struct code code = {.kind = FRAME_INTERPRETED,
                      .names = must_copy(texts, size),
                      .release_names = free,
                      .size = size};
  process->functions.items[id] = code_get(&process->heap->tree, &code);
  process->functions_memory += FUNCTION_MEMORY + size;
}

bool script_apply_function(struct process *process, const struct wire_function *record) {
  const char *end = (const char *)record + record->header.size, *name = record->texts;
  const char *name_end = memchr(name, 0, (size_t)(end - name));
  const char *file_end = name_end ? memchr(name_end + 1, 0, (size_t)(end - name_end - 1)) : NULL;
  if (file_end == NULL || record->header.id == 0 || record->header.id > WIRE_MAX_FUNCTIONS)
    return false;
  define(process, record->header.id, name, (size_t)(file_end + 1 - name));
  return true;
}

void script_apply_interpreter(struct process *process, const struct wire_interpreter *record) {
  process->blind.python_gaps |= record->gaps;
  process->blind.python_version = record->version;
}

bool script_frame_is_sound(const struct process *process, uint64_t frame) {
  uint32_t id = wire_script_function(frame);
  return (uint32_t)frame <= INT32_MAX && (id == 0 || function_of_id(process, id) != NULL);
}

struct heap_call *script_add_call(struct process *process, struct heap_call *caller,
                                  uint64_t frame) {
  static const char unnamed[] = UNNAMED_SCRIPT_FRAME "\0";
  uint32_t id = wire_script_function(frame);
  if (id == 0)
    define(process, 0, unnamed, sizeof unnamed);
  return call_get(&process->heap->tree, caller, function_of_id(process, id), (uint32_t)frame);
}
