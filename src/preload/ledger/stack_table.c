// One mapping holds the ids, the hash index and the entries. When it fills, the stacks worth
// keeping are copied to a new one, which a single store puts in its place.
#include "src/preload/ledger/stack_table.h"

#include "src/preload/os/fork_order.h"
#include "src/preload/os/sys.h"

enum { FIRST_IDS = 128, TYPICAL_ENTRY = 384, SAMPLES_PER_STACK_WORTH_A_SCAN = 32 };

struct stack_pool {
  size_t size, used; // bytes of the mapping
  uint32_t ids;      // a power of two
  uint32_t count, next_id;
  // `ids` positions of entries by id, then twice as many by hash. Both are in words; 0 is none.
  uint32_t positions[];
};

static struct stack_entry *entry_at(struct stack_pool *pool, uint32_t position) {
  return position == 0 ? NULL : (struct stack_entry *)((uint64_t *)pool + position);
}

static uint32_t *index_slot(struct stack_pool *pool, uint64_t hash) {
  return &pool->positions[pool->ids + (hash & (2 * pool->ids - 1))];
}

static size_t entry_size(struct stack_entry *entry) {
  return sizeof *entry + stack_record(entry)->header.size;
}

// A rotation and an addition for each frame suffice, since a match is confirmed in full.
uint64_t stack_key_hash(const struct stack_key *key) {
  uint64_t name[2];
  memcpy(name, key->thread, sizeof name);
  uint64_t hash = hash_add(hash_add(key->depth, name[0]), name[1]);
#pragma GCC unroll 4
  for (size_t i = 0; i < key->depth; i++)
    hash = (hash << 23 | hash >> 41) + key->frames[i];
  return hash_mix(hash);
}

static bool matches(struct stack_entry *entry, const struct stack_key *key) {
  const struct wire_stack *record = stack_record(entry);
  return !entry->outdated && record->depth == key->depth && record->end == key->end &&
         record->entry == key->entry && record->hole_at == key->hole_at &&
         memcmp(record->thread, key->thread, WIRE_NAME_SIZE) == 0 &&
         memcmp(record->frames, key->frames, key->depth * sizeof *key->frames) == 0;
}

struct stack_entry *stack_table_find(const struct stack_table *table, const struct stack_key *key,
                                     uint64_t hash) {
  struct stack_pool *pool = table->pool;
  for (uint64_t probe = hash; pool != NULL; probe++) {
    struct stack_entry *entry = entry_at(pool, *index_slot(pool, probe));
    if (entry == NULL || (entry->hash == hash && matches(entry, key)))
      return entry;
  }
  return NULL;
}

struct stack_entry *stack_table_get(const struct stack_table *table, uint32_t id) {
  return entry_at(table->pool, table->pool->positions[id]);
}

static struct stack_entry *take_space(struct stack_pool *pool, size_t size) {
  struct stack_entry *entry = (struct stack_entry *)((char *)pool + pool->used);
  pool->used += size;
  pool->count++;
  order_for_fork();
  return entry;
}

static void link_entry(struct stack_pool *pool, struct stack_entry *entry) {
  uint32_t position = (uint32_t)((uint64_t *)entry - (uint64_t *)pool);
  order_for_fork();
  pool->positions[stack_record(entry)->header.id] = position;
  order_for_fork();
  uint64_t probe = entry->hash;
  while (*index_slot(pool, probe) != 0)
    probe++;
  *index_slot(pool, probe) = position;
}

// Sets `in_use` on the stacks to keep.
static void choose_survivors(const struct stack_table *table) {
  struct stack_pool *pool = table->pool;
  bool keep_all = table->pins > 0 || pool->ids < table->keep_at_least ||
                  pool->ids < ledger_count(table->ledger) / SAMPLES_PER_STACK_WORTH_A_SCAN;
  for (uint32_t id = 1; id < pool->ids; id++)
    if (pool->positions[id] != 0)
      stack_table_get(table, id)->in_use = keep_all;
  size_t cursor = 0;
  const struct ledger_entry *sample;
  while (!keep_all && (sample = ledger_next(table->ledger, &cursor)) != NULL)
    if (sample->stack != 0)
      stack_table_get(table, sample->stack)->in_use = true;
  const struct mapping *mapping;
  for (uintptr_t at = 0; !keep_all && table->mappings != NULL &&
                         (mapping = mapping_table_next(table->mappings, at)) != NULL;
       at = mapping->end)
    if (mapping->stack != 0)
      stack_table_get(table, mapping->stack)->in_use = true;
}

static struct stack_entry *survivor(const struct stack_table *table, uint32_t id) {
  struct stack_entry *entry = stack_table_get(table, id);
  return entry != NULL && entry->in_use ? entry : NULL;
}

static bool make_room(struct stack_table *table) {
  struct stack_pool *old = table->pool;
  uint32_t old_ids = old == NULL ? 0 : old->ids;
  size_t kept = 0, kept_size = 0;
  if (old != NULL)
    choose_survivors(table);
  for (uint32_t id = 1; id < old_ids; id++)
    if (survivor(table, id) != NULL)
      kept++, kept_size += entry_size(survivor(table, id));

  uint32_t ids = old == NULL ? FIRST_IDS : kept > old_ids / 2 ? old_ids * 2 : old_ids;
  size_t tables = round_up(sizeof *old + 3 * sizeof(uint32_t) * ids, sizeof(uint64_t));
  size_t size = tables + max_u64(2 * kept_size, (size_t)ids * TYPICAL_ENTRY);
  bool fits = ids <= WIRE_MAX_STACKS && size / sizeof(uint64_t) <= UINT32_MAX;
  struct stack_pool *pool = fits ? sys_map(size) : NULL;
  if (pool == NULL)
    return false;
  *pool = (struct stack_pool){.size = size, .used = tables, .ids = ids, .next_id = 1};
  for (uint32_t id = 1; id < old_ids; id++) {
    struct stack_entry *entry = survivor(table, id);
    if (entry != NULL)
      link_entry(pool, memcpy(take_space(pool, entry_size(entry)), entry, entry_size(entry)));
  }
  table->rebuilds++;
  order_for_fork();
  table->pool = pool;
  if (old != NULL)
    sys_unmap(old, old->size);
  return true;
}

struct stack_entry *stack_table_add(struct stack_table *table, const struct stack_key *key,
                                    uint64_t hash, const uint16_t *modules) {
  size_t frames_size = key->depth * sizeof *key->frames;
  size_t modules_size = key->depth * sizeof *modules;
  size_t record_size =
      round_up(sizeof(struct wire_stack) + frames_size + modules_size, WIRE_ALIGNMENT);
  size_t size = sizeof(struct stack_entry) + record_size;
  struct stack_pool *pool = table->pool;
  if ((pool == NULL || pool->count + 1 == pool->ids || pool->used + size > pool->size) &&
      !make_room(table))
    return NULL;

  pool = table->pool;
  while (pool->positions[pool->next_id] != 0)
    pool->next_id++;
  struct stack_entry *entry = take_space(pool, size);
  entry->hash = hash;
  struct wire_stack *record = stack_record(entry);
  record->header = (struct wire_header){WIRE_STACK, (uint16_t)record_size, pool->next_id};
  record->depth = (uint16_t)key->depth;
  record->end = (uint8_t)key->end;
  record->entry = (uint8_t)key->entry;
  record->hole_at = (uint16_t)key->hole_at;
  memcpy(record->thread, key->thread, WIRE_NAME_SIZE);
  memcpy(record->frames, key->frames, frames_size);
  memcpy(stack_modules(entry), modules, modules_size);
  link_entry(pool, entry);
  return entry;
}
