#include "src/preload/tracker/mapping_log.h"

#include <pthread.h>

#include "src/preload/os/lock.h"
#include "src/preload/tracker/recorder.h"

// All mappings and threads are recorded up to 5,000 a second, which takes under 1% of a core, and
// in bursts of 2,000. Each record moves `paid_until` on by PRICE. While that time is in the future,
// only a sample of them is recorded.
#define PRICE (SECOND / 5000)
#define SAVINGS (2000 * PRICE)

static bool send_mapping(struct recorder *recorder, const struct mapping *mapping) {
  struct wire_map record = {.header = {WIRE_MAP, sizeof record, mapping->stack},
                            .time = mapping->time,
                            .address = mapping->start,
                            .size = mapping->end - mapping->start,
                            .weight = mapping->weight,
                            .kind = mapping->kind};
  return mapping->stack == 0 || (recorder_send_stack(recorder, mapping->stack) &&
                                 channel_write(&recorder->channel, &record.header));
}

void mapping_log_update(struct recorder *recorder, const struct mapping *mapping) {
  if (!send_mapping(recorder, mapping))
    replay_skip_mapping(recorder);
}

static void cut(struct recorder *recorder, struct mapping *mapping, uintptr_t start,
                uintptr_t end) {
  struct mapping before = *mapping;
  if (!mapping_table_cut(&recorder->mappings.table, mapping, start, end)) {
    recorder_count_lost(recorder);
    end = before.end;
  }
  struct wire_unmap record = {
      {.type = WIRE_UNMAP, .size = sizeof record}, recorder->now, start, end - start};
  if (before.stack != 0 && !channel_write(&recorder->channel, &record.header))
    replay_skip_ending(recorder, &record.header);
}

void mapping_log_remove(struct recorder *recorder, uintptr_t start, uintptr_t end, uint64_t time) {
  struct mapping *mapping;
  while (start < end && (mapping = mapping_table_next(&recorder->mappings.table, start)) != NULL &&
         mapping->start < end) {
    uintptr_t from = max_u64(start, mapping->start);
    start = min_u64(end, mapping->end);
    if (mapping->time <= time)
      cut(recorder, mapping, from, start);
  }
}

static void pay(struct mapping_log *log, uint64_t now) {
  uint64_t paid = max_u64(log->paid_until, now - min_u64(now, SAVINGS)) + PRICE;
  log->paid_until = min_u64(paid, now + SAVINGS / 8);
  atomic_store_explicit(&log->is_thinned, paid > now, memory_order_relaxed);
}

void mapping_log_add(struct recorder *recorder, struct mapping mapping) {
  struct mapping_log *log = &recorder->mappings;
  mapping_log_remove(recorder, mapping.start, mapping.end, UINT64_MAX);
  mapping.time = recorder->now;
  atomic_store_explicit(&log->latest, mapping.time, memory_order_relaxed);
  pay(log, recorder->now);
  if (mapping_table_add(&log->table, &mapping))
    mapping_log_update(recorder, &mapping);
  else
    recorder_count_lost(recorder);
}

bool mapping_log_is_allocator(const struct mapping_log *log, uintptr_t site) {
  for (size_t i = 0; i < MOST_ALLOCATOR_SITES; i++) {
    uintptr_t known = atomic_load_explicit(&log->allocator_sites[i], memory_order_relaxed);
    if (known == 0 || known == site)
      return known == site;
  }
  return false;
}

// 0 unless the mapping came from a call of mmap that is still recorded.
static uintptr_t site_of(const struct recorder *recorder, const struct mapping *mapping) {
  if (mapping == NULL || mapping->stack == 0 || mapping->kind >= WIRE_MAPPING_THREAD)
    return 0;
  return stack_record(stack_table_get(&recorder->stacks, mapping->stack))->frames[0];
}

static bool uses_glibc(const struct recorder *recorder) {
  uint32_t flags = recorder->channel.connection.hello.flags;
  return (flags >> WIRE_HELLO_ALLOCATOR_SHIFT & WIRE_HELLO_ALLOCATOR_MASK) ==
             WIRE_ALLOCATOR_GLIBC &&
         (flags >> WIRE_HELLO_PATCH_SHIFT & WIRE_HELLO_PATCH_MASK) == WIRE_PATCH_NONE;
}

__attribute__((noinline)) static void note_block_in(struct recorder *recorder,
                                                    struct mapping *mapping, uintptr_t address) {
  struct mapping_log *log = &recorder->mappings;
  uintptr_t site = site_of(recorder, mapping);
  if (log->unmappings != 0 || (site == 0 && mapping->kind != WIRE_MAPPING_ENDED_THREAD))
    return;
  // glibc's own calls of mmap and munmap bypass our hooks, so one of its blocks here shows that the
  // record is out of date. Odd addresses are those of Python's objects, not glibc's.
  bool is_stale =
      site == 0 || (uses_glibc(recorder) && !(address & WIRE_POOL_BIT) && address % 8 == 0);
  size_t count = 0;
  while (count < MOST_ALLOCATOR_SITES && log->allocator_sites[count] != 0)
    count++;
  if (is_stale || count == MOST_ALLOCATOR_SITES || mapping_log_is_allocator(log, site)) {
    cut(recorder, mapping, mapping->start, mapping->end);
    return;
  }
  log->allocator_sites[count] = site;
  for (uintptr_t at = 0; (mapping = mapping_table_next(&log->table, at)) != NULL;) {
    at = mapping->end;
    if (site_of(recorder, mapping) == site)
      cut(recorder, mapping, mapping->start, at);
    lock_show_progress();
  }
}

void mapping_log_note_block(struct recorder *recorder, uintptr_t address) {
  struct mapping *mapping = mapping_table_find(&recorder->mappings.table, address & ~WIRE_POOL_BIT);
  if (UNLIKELY(mapping != NULL && mapping->stack != 0))
    note_block_in(recorder, mapping, address);
}

bool mapping_log_replay_next(struct recorder *recorder, uintptr_t *cursor) {
  const struct mapping *mapping = mapping_table_next(&recorder->mappings.table, *cursor);
  if (mapping != NULL && !send_mapping(recorder, mapping))
    return false;
  *cursor = mapping != NULL ? mapping->end : 0;
  return true;
}

void mapping_log_start_in_child(struct mapping_log *log) {
  log->unmappings = 0;
  uintptr_t self = (uintptr_t)pthread_self();
  struct mapping *mapping;
  for (uintptr_t at = 0; (mapping = mapping_table_next(&log->table, at)) != NULL;) {
    at = mapping->end;
    if (mapping->kind >= WIRE_MAPPING_THREAD && (self < mapping->start || self >= at))
      mapping_table_cut(&log->table, mapping, mapping->start, at);
  }
}
