#include "src/preload/tracker/mappings.h"

#include <sys/auxv.h>

#include "src/common/hash.h"
#include "src/preload/os/sys.h"
#include "src/preload/tracker/turn.h"
#include "src/preload/unwind/stack_memory.h"

enum { SMALLEST_PAGE = 4096, DESCRIPTOR_SEARCH = 2048 };

// While threads start too fast for all to be recorded, each is sampled like a mapping of this size.
enum { TYPICAL_STACK_IN_USE = 16 << 10 };

static THREAD_LOCAL uint64_t draws;
static _Atomic uint64_t threads_drawing;

static struct recorder *mapping_recorder(void) {
  struct recorder *recorder = tracker_recorder();
  return recorder != NULL && recorder->mappings.enabled ? recorder : NULL;
}

bool mappings_are_tracked(void) {
  return mapping_recorder() != NULL;
}

static uintptr_t end_of(const void *address, size_t size) {
  static _Atomic size_t known_page;
  size_t page = atomic_load_explicit(&known_page, memory_order_relaxed);
  if (UNLIKELY(page == 0))
    known_page = page = getauxval(AT_PAGESZ);
  return round_up((uintptr_t)address + size, page);
}

// Returns how many this one stands for, or 0 if it is left out. The odds depend only on the past,
// so the weighted sum is unbiased.
static uint32_t draw_weight(const struct recorder *recorder, size_t size) {
  if (!atomic_load_explicit(&recorder->mappings.is_thinned, memory_order_relaxed))
    return 1;
  const struct wire_hello *hello = &recorder->channel.connection.hello;
  uint64_t odds = min_u64(max_u64(hello->interval / size, 1), WIRE_MAX_WEIGHT);
  if (UNLIKELY(draws == 0))
    draws = hash_mix(hash_add(hello->family, ++threads_drawing));
  return (hash_mix(draws += HASH_GOLDEN) >> 32) * odds >> 32 == 0 ? (uint32_t)odds : 0;
}

// The caller of mmap may be an allocator that holds its own locks, so the walk must not allocate.
static bool enter_with_stack(const void *caller, uint32_t *stack) {
  bool before = unwind_forbid_allocation(true);
  bool entered = tracker_enter_with_stack(caller, stack);
  unwind_forbid_allocation(before);
  return entered;
}

void mappings_add(const void *address, size_t size, enum wire_mapping_kind kind,
                  const void *caller) {
  struct recorder *recorder = mapping_recorder();
  if (recorder == NULL)
    return;
  struct mapping mapping = {(uintptr_t)address, end_of(address, size), .kind = kind};
  mapping.weight = draw_weight(recorder, mapping.end - mapping.start);
  if (mapping.weight == 0 || !tracker_is_recording() ||
      mapping_log_is_allocator(&recorder->mappings, (uintptr_t)caller - 1) ||
      !enter_with_stack(caller, &mapping.stack))
    return;
  if (mapping.stack != 0)
    mapping_log_add(recorder, mapping);
  tracker_leave();
}

void mappings_survey_slabs(void *mallctlnametomib, void *mallctlbymib) {
  struct recorder *recorder = mapping_recorder();
  if (recorder != NULL && mallctlnametomib != NULL && mallctlbymib != NULL)
    slab_survey_start(&recorder->slabs, mallctlnametomib, mallctlbymib);
}

void mappings_add_for_jemalloc(const void *address, size_t size) {
  struct recorder *recorder = mapping_recorder();
  if (recorder == NULL || !tracker_enter())
    return;
  mapping_log_add(recorder,
                  (struct mapping){(uintptr_t)address, end_of(address, size), .stack = 0});
  tracker_leave();
}

uint64_t mappings_begin_removal(void) {
  struct recorder *recorder = mapping_recorder();
  uint64_t latest = recorder == NULL ? 0 : recorder->mappings.latest;
  if (latest != 0)
    recorder->mappings.unmappings++;
  return latest;
}

enum wire_mapping_kind mappings_end_removal(uint64_t ticket, const void *address, size_t size) {
  enum wire_mapping_kind kind = WIRE_MAPPING_PRIVATE;
  if (ticket == 0)
    return kind;
  struct recorder *recorder = tracker_recorder();
  struct mapping_log *log = &recorder->mappings;
  uintptr_t start = (uintptr_t)address, end = end_of(address, size);
  if (size != 0 && mapping_table_may_overlap(&log->table, start, end) && tracker_enter()) {
    const struct mapping *first = mapping_table_find(&log->table, start);
    if (first != NULL && first->time <= ticket && first->kind == WIRE_MAPPING_SHARED)
      kind = WIRE_MAPPING_SHARED;
    mapping_log_remove(recorder, start, end, ticket);
    tracker_leave();
  }
  log->unmappings--;
  return kind;
}

bool mappings_expect_thread(struct new_thread *thread, bool detached, const void *caller) {
  struct recorder *recorder = mapping_recorder();
  if (recorder == NULL)
    return false;
  thread->weight = draw_weight(recorder, TYPICAL_STACK_IN_USE);
  thread->detached = detached;
  thread->recorded = false;
  if (thread->weight == 0 || !tracker_is_recording() || !enter_with_stack(caller, &thread->stack))
    return false;
  recorder->stacks.pins += thread->stack != 0;
  tracker_leave();
  return thread->stack != 0;
}

// Whether the two words at `offset` could be the start and size of the mapping around `descriptor`.
static bool read_stack_bounds(uintptr_t descriptor, size_t offset, struct mapping *mapping) {
  uintptr_t start = load_word(descriptor + offset);
  uintptr_t size = load_word(descriptor + offset + sizeof start);
  if (start == 0 || (start | size) % SMALLEST_PAGE != 0 || start >= descriptor ||
      descriptor - start >= size || size > WIRE_MAX_INTERVAL)
    return false;
  mapping->start = start;
  mapping->end = start + size;
  return true;
}

// A thread's descriptor lies in the mapping of its stack, and holds that mapping's address and then
// its size, at an offset that the C library does not publish. pthread_getattr_np would allocate.
static bool find_stack(uintptr_t descriptor, struct mapping *mapping) {
  static size_t known_offset; // guarded by the lock; all descriptors have one layout
  size_t left_in_page = SMALLEST_PAGE - descriptor % SMALLEST_PAGE;
  if (known_offset + 2 * sizeof(uintptr_t) <= left_in_page &&
      read_stack_bounds(descriptor, known_offset, mapping))
    return true;
  for (size_t offset = 0; offset < DESCRIPTOR_SEARCH; offset += sizeof(uintptr_t)) {
    uintptr_t second = descriptor + offset + sizeof(uintptr_t);
    if (second % SMALLEST_PAGE == 0 && !sys_can_read(second, sizeof second))
      return false;
    if (read_stack_bounds(descriptor, offset, mapping)) {
      known_offset = offset;
      return true;
    }
  }
  return false;
}

void mappings_add_thread(struct new_thread *thread, const pthread_t *id) {
  struct recorder *recorder = tracker_recorder();
  bool entered = tracker_enter(), is_first = !atomic_exchange(&thread->recorded, true);
  if (!entered)
    return;
  struct mapping mapping = {.stack = thread->stack,
                            .weight = thread->weight,
                            .kind = WIRE_MAPPING_THREAD,
                            .claimed = thread->detached};
  if (is_first && id != NULL && find_stack((uintptr_t)*id, &mapping))
    mapping_log_add(recorder, mapping);
  recorder->stacks.pins -= is_first && recorder->stacks.pins > 0;
  tracker_leave();
}

// With the lock taken, unless it returns NULL.
static struct mapping *enter_at_thread(struct recorder *recorder, pthread_t id) {
  uintptr_t descriptor = (uintptr_t)id;
  if (recorder == NULL ||
      !mapping_table_may_overlap(&recorder->mappings.table, descriptor, descriptor + 1) ||
      !tracker_enter())
    return NULL;
  struct mapping *mapping = mapping_table_find(&recorder->mappings.table, descriptor);
  if (mapping != NULL && mapping->kind >= WIRE_MAPPING_THREAD)
    return mapping;
  tracker_leave();
  return NULL;
}

void mappings_claim_thread(pthread_t id, bool claimed) {
  struct recorder *recorder = mapping_recorder();
  struct mapping *mapping = enter_at_thread(recorder, id);
  if (mapping == NULL)
    return;
  mapping->claimed = claimed;
  if (claimed && mapping->kind == WIRE_MAPPING_ENDED_THREAD)
    mapping_log_remove(recorder, mapping->start, mapping->end, UINT64_MAX);
  tracker_leave();
}

void mappings_end_thread(void) {
  struct recorder *recorder = mapping_recorder();
  struct mapping *mapping = enter_at_thread(recorder, pthread_self());
  if (mapping == NULL)
    return;
  mapping->kind = WIRE_MAPPING_ENDED_THREAD;
  if (mapping->claimed)
    mapping_log_remove(recorder, mapping->start, mapping->end, UINT64_MAX);
  else
    mapping_log_update(recorder, mapping);
  tracker_leave();
}
