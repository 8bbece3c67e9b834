#include "src/heap/heap.h"

#include <stdio.h>
#include <sys/wait.h>

#include "src/base/clock.h"
#include "src/common/hash.h"
#include "src/heap/budget.h"
#include "src/heap/family.h"
#include "src/heap/ownership.h"

// Long enough for the hello of a child, or of a next image, that is still on its way.
#define SETTLING_TIME (5 * SECOND)
// A dropped process runs on, and is refused for as long as it is remembered.
#define DROPPED_TIME (3600 * SECOND)
// Long enough to learn of an OOM kill, and to take the snapshot of all that the process held.
#define TRIMMING_TIME (2 * SECOND)

enum { MOST_UNPROFILED = 4096 };

struct heap *heap_new(uint64_t process_memory_limit) {
  struct heap *heap = NEW(struct heap);
  heap->process_memory_limit = process_memory_limit;
  heap->history_budget = HISTORY_BUDGET;
  heap->start_time = clock_now();
  return heap;
}

// The kernel cuts names to 15 bytes; the command may have the rest.
static void choose_name(struct process *process, const struct wire_hello *hello) {
  int length = (int)strnlen(hello->name, WIRE_NAME_SIZE - 1);
  const char *name = hello->name;
  const char *longer = memmem(process->command, strlen(process->command), name, (size_t)length);
  if (length == WIRE_NAME_SIZE - 1 && longer != NULL) {
    name = longer;
    length += (int)strcspn(longer + length, " /");
  }
  snprintf(process->name, sizeof process->name, "%.*s", length, name);
}

struct process *heap_find_pid(const struct heap *heap, int32_t pid) {
  return map_find(&heap->latest_by_pid, hash_mix((uint32_t)pid), NULL, NULL);
}

static void forget_pid(struct process *process) {
  map_remove(&process->heap->latest_by_pid, hash_mix((uint32_t)process->pid), process);
}

struct process *heap_find_parent(const struct process *child) {
  struct process *parent =
      map_find(&child->heap->by_image, hash_mix(child->parent_image), NULL, NULL);
  bool is_parent = child->parent_image != 0 && parent != NULL && parent->owner == child->owner &&
                   parent->identity.start_time < child->identity.start_time;
  return is_parent ? parent : NULL;
}

static struct unprofiled_process *find_unprofiled(const struct heap *heap, int32_t pid) {
  ARRAY_EACH(process, heap->unprofiled)
    if (process->pid == pid)
      return process;
  return NULL;
}

void heap_note_unprofiled(struct heap *heap, const struct unprofiled_process *process) {
  if (heap->unprofiled.count < MOST_UNPROFILED && find_unprofiled(heap, process->pid) == NULL)
    ARRAY_ADD(heap->unprofiled, *process);
}

// Of the time before there was a collector, only the blocks that survived it are known.
static void set_start(struct process *process) {
  uint64_t now = clock_now(), start = min_u64(process->identity.start_time, now);
  bool is_seen_from_start = start >= process->heap->start_time && now - start < SECOND;
  process->recorded.start = (int64_t)(start - process->heap->start_time);
  process->recorded.observed_from = is_seen_from_start ? 0 : now - start;
}

// A host could send any time, so one in the future is cut to the present.
uint64_t process_elapsed(struct process *process, uint64_t time) {
  uint64_t start = process->heap->start_time + (uint64_t)process->recorded.start;
  uint64_t span = time - min_u64(start, time);
  if (span > process->age)
    process->age = clock_now() - start;
  span = min_u64(span, process->age);
  process->horizon = max_u64(process->horizon, span);
  return span;
}

static enum allocator allocator_of(const struct wire_hello *hello) {
  _Static_assert((int)WIRE_ALLOCATOR_MIMALLOC == ALLOCATOR_MIMALLOC, "they have the same values");
  unsigned allocator = hello->flags >> WIRE_HELLO_ALLOCATOR_SHIFT & WIRE_HELLO_ALLOCATOR_MASK;
  return allocator < ALLOCATOR_COUNT ? allocator : ALLOCATOR_UNKNOWN;
}

struct process *heap_add_process(struct heap *heap, const struct wire_hello *hello,
                                 const struct host_identity *identity, uid_t owner) {
  struct process *process = NEW(struct process);
  *process = (struct process){
      .heap = heap,
      .identity = *identity,
      .owner = owner,
      .pid = identity->pid != 0 ? identity->pid : hello->pid,
      .image = hello->image,
      .parent_image = hello->parent_image,
      .interval = hello->interval,
      .forked = hello->flags & WIRE_HELLO_FORKED,
      .wait_status = -1,
      .blind = {.own_allocator = hello->flags & WIRE_HELLO_OWN_ALLOCATOR,
                .patch_outcome = hello->flags >> WIRE_HELLO_PATCH_SHIFT & WIRE_HELLO_PATCH_MASK,
                .is_attached = hello->flags & WIRE_HELLO_ATTACHED},
      .recorded = {.allocator = allocator_of(hello),
                   .has_mappings = hello->flags & WIRE_HELLO_MAPPINGS},
      .clock = identity->start_time,
  };
  memcpy(process->command, hello->command, sizeof process->command - 1);
  choose_name(process, hello);
  set_start(process);
  family_join(process, hello->family);

  struct unprofiled_process *unprofiled = find_unprofiled(heap, identity->pid);
  if (unprofiled != NULL)
    *unprofiled = heap->unprofiled.items[--heap->unprofiled.count];
  struct process *latest = heap_find_pid(heap, process->pid);
  if (latest == NULL || latest->identity.start_time <= identity->start_time) {
    if (latest != NULL)
      forget_pid(latest);
    map_add(&heap->latest_by_pid, hash_mix((uint32_t)process->pid), process);
  }
  map_add(&heap->by_image, hash_mix(process->image), process);
  ARRAY_ADD(heap->processes, process);
  heap->running++;
  heap->images_seen++;
  return process;
}

static void drop_stream_state(struct process *process) {
  ARRAY_EACH(module, process->modules)
    code_release(&process->heap->tree, module->code);
  free(process->modules.items);
  memset(&process->modules, 0, sizeof process->modules);
  ARRAY_EACH(function, process->functions)
    code_release(&process->heap->tree, *function);
  free(process->functions.items);
  memset(&process->functions, 0, sizeof process->functions);
  process->functions_memory = 0;
  sites_forget_ids(process);
}

void heap_end_process(struct process *process, enum process_state state, uint64_t now) {
  if (process->state == PROCESS_RUNNING) {
    survey_end_process(process);
    ownership_end(process, state);
    process->end_time = now;
    drop_stream_state(process);
    process->heap->running--;
  }
  if ((process->state = state) == PROCESS_REPLACED)
    ownership_drop_all(process);
}

static void free_process(struct process *process) {
  forget_pid(process);
  map_remove(&process->heap->by_image, hash_mix(process->image), process);
  family_leave(process);
  drop_stream_state(process);
  survey_forget_process(process);
  sample_map_clear(&process->samples);
  rows_clear(process);
  code_release(&process->heap->tree, process->generated_code);
  free(process->recorded.readings.items);
  free(process);
}

bool process_may_retire(const struct process *process, uint64_t now) {
  uint64_t wait = process->blind.dropped != NULL ? DROPPED_TIME : SETTLING_TIME;
  return process->state != PROCESS_RUNNING && now > process->end_time + wait;
}

void heap_retire(struct heap *heap, uint64_t now) {
  size_t kept = 0;
  ARRAY_EACH(item, heap->processes) {
    struct process *process = *item;
    if (process_may_retire(process, now)) {
      heap->lost_by_retired += process->blind.skipped + process->blind.lost;
      free_process(process);
    } else {
      heap->processes.items[kept++] = process;
    }
  }
  heap->processes.count = kept;
}

void heap_tidy(struct heap *heap, uint64_t now) {
  if (heap->pins > 0)
    return;
  ARRAY_EACH(item, heap->processes) {
    struct process *process = *item;
    bool was_not_killed = process->exited_normally || process->state == PROCESS_REPLACED ||
                          (process->wait_status >= 0 && WIFEXITED(process->wait_status));
    if (process->state == PROCESS_RUNNING) {
      budget_check_process(process);
    } else if (!process->is_trimmed &&
               (was_not_killed || now > process->end_time + TRIMMING_TIME)) {
      process->is_trimmed = true;
      budget_trim_ended(process);
    }
  }
  budget_check_heap(heap);
}

void heap_free(struct heap *heap) {
  ARRAY_EACH(process, heap->processes)
    free_process(*process);
  free(heap->processes.items);
  free(heap->unprofiled.items);
  map_clear(&heap->latest_by_pid);
  map_clear(&heap->by_image);
  map_clear(&heap->families);
  map_clear(&heap->tree.codes);
  map_clear(&heap->tree.calls);
  free(heap);
}
