#include "src/preload/python/function_table.h"

#include "src/common/hash.h"
#include "src/preload/os/sys.h"

enum { BUCKETS = 4096, PIECE_SIZE = 128 << 10, PIECES = 128 };

static _Atomic(struct function_entry *) buckets[BUCKETS];
static _Atomic(void *) pieces[PIECES], entries_by_id;
static _Atomic uint64_t used, last_id;

static void *take_space(size_t size) {
  for (;;) {
    uint64_t start = atomic_fetch_add_explicit(&used, size, memory_order_relaxed);
    if (start / PIECE_SIZE >= PIECES)
      return NULL;
    if (start % PIECE_SIZE + size <= PIECE_SIZE) {
      char *piece = sys_map_once(&pieces[start / PIECE_SIZE], PIECE_SIZE);
      return piece == NULL ? NULL : piece + start % PIECE_SIZE;
    }
  }
}

static struct function_entry *add(const char *texts, size_t size, size_t record_size) {
  struct function_entry **entries =
      sys_map_once(&entries_by_id, (WIRE_MAX_FUNCTIONS + 1) * sizeof(void *));
  uint64_t id = atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1;
  if (entries == NULL || id > WIRE_MAX_FUNCTIONS)
    return NULL;
  struct function_entry *entry = take_space(sizeof *entry + record_size);
  if (entry == NULL)
    return NULL;
  struct wire_function *record = function_record(entry);
  record->header = (struct wire_header){WIRE_FUNCTION, (uint16_t)record_size, (uint32_t)id};
  memcpy(record->texts, texts, size);
  return entries[id] = entry;
}

uint32_t function_table_intern(const char *texts, size_t size) {
  size_t record_size = round_up(sizeof(struct wire_function) + size, WIRE_ALIGNMENT);
  _Atomic(struct function_entry *) *bucket = &buckets[hash_bytes(texts, size) % BUCKETS];
  // Pairs with the release below.
  struct function_entry *first = atomic_load_explicit(bucket, memory_order_acquire), *entry;
  for (entry = first; entry != NULL; entry = entry->next) {
    const struct wire_function *record = function_record(entry);
    if (record->header.size == record_size && memcmp(record->texts, texts, size) == 0)
      return record->header.id;
  }
  if ((entry = add(texts, size, record_size)) == NULL)
    return 0;
  do
    entry->next = first;
  while (!atomic_compare_exchange_weak_explicit(bucket, &first, entry, memory_order_release,
                                                memory_order_relaxed));
  return function_record(entry)->header.id;
}

struct function_entry *function_table_get(uint32_t id) {
  return ((struct function_entry **)atomic_load_explicit(&entries_by_id, memory_order_relaxed))[id];
}
