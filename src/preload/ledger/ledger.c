// Linear probing from a slot chosen by the bitset's key, so all entries that share a bit lie in one
// run of slots. A fork in mid-change sees each other entry whole, though perhaps twice or beyond a
// gap; ledger_repair rehashes them.
//
// A table is resized a little at each change, in the order of the hashes. Meanwhile the entries
// below `moved_until` belong to the new table, and the rest to the older one.
#include "src/preload/ledger/ledger.h"

#include <sys/mman.h>

#include "src/preload/os/fork_order.h"
#include "src/preload/os/lock.h"
#include "src/preload/os/sys.h"

enum { SMALLEST_ORDER = 7, SMALLEST_TO_SHRINK = 1 << 14, ORDER_LIMIT = 64 };
enum { SLOTS_PER_SIGN_OF_PROGRESS = 4096, SLOTS_PER_VISIT = 64, VISITS_PER_CHANGE = 4 };

// A table below 32 KiB is likely to be in a cache already.
enum { PREFETCH_FROM_ORDER = 10 };

// From 4 MiB on, a search would miss the TLB as well as the cache.
enum { HUGE_PAGES_FROM_ORDER = 17, HUGE_PAGE = 2 << 20 };

struct ledger_table {
  size_t count; // including the older table's share
  size_t capacity;
  struct ledger_table *older;
  uint64_t moved_until;
  unsigned order; // log2 of the capacity
  _Alignas(32) struct ledger_entry slots[];
};

static size_t table_size(size_t capacity) {
  return sizeof(struct ledger_table) + capacity * sizeof(struct ledger_entry);
}

// Different keys have different hashes.
static uint64_t hash_of(const struct ledger *ledger, uintptr_t address) {
  return bitset_key(ledger->bits, address) * HASH_GOLDEN;
}

static size_t home_of(const struct ledger_table *table, uint64_t hash) {
  return hash >> (64 - table->order);
}

static struct ledger_table *table_for(const struct ledger *ledger, uint64_t hash) {
  struct ledger_table *table = ledger->table;
  return UNLIKELY(table->older != NULL) && hash >= table->moved_until ? table->older : table;
}

// The table may be unmapped meanwhile, which a prefetch does not mind.
void ledger_prefetch(const struct ledger *ledger, uintptr_t address) {
  uintptr_t hint = atomic_load_explicit(&ledger->hint, memory_order_relaxed);
  unsigned order = hint % ORDER_LIMIT;
  if (order < PREFETCH_FROM_ORDER)
    return;
  uintptr_t slot = hint - order + table_size(hash_of(ledger, address) >> (64 - order));
  __builtin_prefetch((const void *)slot);
  __builtin_prefetch((const void *)(slot + 2 * sizeof(struct ledger_entry)));
}

// The slot that holds `address`, or the empty one where it belongs.
static struct ledger_entry *slot_for(struct ledger_table *table, uint64_t hash, uintptr_t address) {
  size_t i = home_of(table, hash);
  while (table->slots[i].address != address && table->slots[i].address != 0)
    i = (i + 1) & (table->capacity - 1);
  return &table->slots[i];
}

// The address goes last, since it is what makes the slot count as filled.
static void write_slot(struct ledger_entry *slot, const struct ledger_entry *entry) {
  _Static_assert(offsetof(struct ledger_entry, address) == 0, "the other fields follow it");
  size_t rest = sizeof entry->address;
  slot->address = 0;
  order_for_fork();
  memcpy((char *)slot + rest, (const char *)entry + rest, sizeof *entry - rest);
  order_for_fork();
  slot->address = entry->address;
  order_for_fork();
}

bool ledger_visit_some(struct ledger *ledger, uint64_t *cursor, ledger_visitor *visit,
                       void *context) {
  if (ledger->table == NULL) {
    *cursor = 0;
    return true;
  }
  uint64_t first = *cursor;
  struct ledger_table *table = table_for(ledger, first);
  uint64_t last = first | (((uint64_t)SLOTS_PER_VISIT << (64 - table->order)) - 1);
  if (table->older != NULL)
    last = min_u64(last, table->moved_until - 1);
  for (size_t start = home_of(table, first), i = start; i - start < table->capacity; i++) {
    struct ledger_entry *entry = &table->slots[i & (table->capacity - 1)];
    if (entry->address == 0 && i >= home_of(table, last))
      break;
    if (entry->address != 0 && hash_of(ledger, entry->address) - first <= last - first &&
        !visit(entry, context))
      return false;
  }
  *cursor = last + 1;
  return true;
}

static struct ledger_table *new_table(unsigned order) {
  struct ledger_table *table = sys_map(table_size((size_t)1 << order));
  if (table == NULL)
    return NULL;
  if (order >= HUGE_PAGES_FROM_ORDER)
    SYS(madvise, table, table_size((size_t)1 << order), MADV_HUGEPAGE);
  table->order = order;
  table->capacity = (size_t)1 << order;
  return table;
}

static void install(struct ledger *ledger, struct ledger_table *table) {
  order_for_fork();
  ledger->table = table;
  order_for_fork();
  atomic_store_explicit(&ledger->hint, (uintptr_t)table + table->order, memory_order_relaxed);
}

static void free_table(struct ledger_table *table) {
  if (table != NULL)
    sys_unmap(table, table_size(table->capacity));
}

static bool begin_resize(struct ledger *ledger, unsigned order) {
  struct ledger_table *table = new_table(order);
  if (table == NULL)
    return false;
  table->count = ledger_count(ledger);
  table->older = ledger->table;
  install(ledger, table);
  return true;
}

static bool move_entry(struct ledger_entry *entry, void *context) {
  struct ledger *ledger = context;
  *slot_for(ledger->table, hash_of(ledger, entry->address), entry->address) = *entry;
  return true;
}

// Returns the moved part of the older table to the kernel, so that the last step has little to
// unmap. Its first slots stay, since a search may wrap round to them.
static void release_moved(struct ledger_table *older, uint64_t from, uint64_t until) {
  uintptr_t start = (uintptr_t)&older->slots[home_of(older, from)] & -(uintptr_t)HUGE_PAGE;
  uintptr_t end = (uintptr_t)&older->slots[home_of(older, until)] & -(uintptr_t)HUGE_PAGE;
  if (start != end && start >= (uintptr_t)older + HUGE_PAGE)
    SYS(madvise, start, end - start, MADV_DONTNEED);
}

__attribute__((noinline)) static void continue_resize(struct ledger *ledger) {
  struct ledger_table *table = ledger->table, *older = table->older;
  for (int i = 0; i < VISITS_PER_CHANGE; i++) {
    uint64_t from = table->moved_until, until = from;
    ledger_visit_some(ledger, &until, move_entry, ledger);
    order_for_fork();
    if (until == 0) {
      table->older = NULL;
      order_for_fork();
      free_table(older);
      return;
    }
    table->moved_until = until;
    order_for_fork();
    release_moved(older, from, until);
  }
}

static bool make_room(struct ledger *ledger) {
  const struct ledger_table *table = ledger->table;
  if (table == NULL)
    return begin_resize(ledger, SMALLEST_ORDER);
  if (UNLIKELY(table->older != NULL)) {
    continue_resize(ledger);
    return true;
  }
  if (table->count < table->capacity / 8 * 5)
    return true;
  return begin_resize(ledger, table->order + 1) || table->count < table->capacity / 16 * 15;
}

bool ledger_put(struct ledger *ledger, const struct ledger_entry *entry) {
  if (!make_room(ledger) || !bitset_add(ledger->bits, entry->address))
    return false;
  uint64_t hash = hash_of(ledger, entry->address);
  struct ledger_entry *slot = slot_for(table_for(ledger, hash), hash, entry->address);
  ledger->table->count += slot->address == 0;
  write_slot(slot, entry);
  return true;
}

struct ledger_entry *ledger_find(const struct ledger *ledger, uintptr_t address) {
  if (ledger->table == NULL)
    return NULL;
  uint64_t hash = hash_of(ledger, address);
  struct ledger_entry *slot = slot_for(table_for(ledger, hash), hash, address);
  return slot->address == 0 ? NULL : slot;
}

// Empties a slot, and pulls back each later entry whose search would otherwise stop there.
// Returns whether one of those later entries has `hash`.
static bool close_hole(const struct ledger *ledger, struct ledger_table *table, size_t hole,
                       uint64_t hash) {
  size_t mask = table->capacity - 1;
  bool has_hash = false;
  for (size_t i = (hole + 1) & mask; table->slots[i].address != 0; i = (i + 1) & mask) {
    uint64_t other = hash_of(ledger, table->slots[i].address);
    has_hash |= other == hash;
    if (((i - home_of(table, other)) & mask) >= ((i - hole) & mask)) {
      write_slot(&table->slots[hole], &table->slots[i]);
      hole = i;
    }
  }
  table->slots[hole].address = 0;
  order_for_fork();
  return has_hash;
}

// Whether an entry before the slot `end` has `hash`.
static bool has_hash_before(const struct ledger *ledger, const struct ledger_table *table,
                            size_t end, uint64_t hash) {
  for (size_t i = home_of(table, hash); i != end; i = (i + 1) & (table->capacity - 1))
    if (hash_of(ledger, table->slots[i].address) == hash)
      return true;
  return false;
}

bool ledger_take(struct ledger *ledger, uintptr_t address, struct ledger_entry *out) {
  struct ledger_table *table = ledger->table;
  if (table == NULL)
    return false;
  uint64_t hash = hash_of(ledger, address);
  struct ledger_table *holder = table_for(ledger, hash);
  const struct ledger_entry *slot = slot_for(holder, hash, address);
  if (slot->address == 0)
    return false;
  *out = *slot;
  table->count--;
  size_t index = (size_t)(slot - holder->slots);
  bool shares_bit = has_hash_before(ledger, holder, index, hash);
  shares_bit |= close_hole(ledger, holder, index, hash);
  if (!shares_bit)
    bitset_remove(ledger->bits, address);
  if (UNLIKELY(table->older != NULL))
    continue_resize(ledger);
  // Shrinks only at one exact count, so that a failure is not retried on every call.
  else if (table->capacity >= SMALLEST_TO_SHRINK && table->count == table->capacity / 32)
    begin_resize(ledger, table->order - 2);
  return true;
}

size_t ledger_count(const struct ledger *ledger) {
  return ledger->table == NULL ? 0 : ledger->table->count;
}

const struct ledger_entry *ledger_next(const struct ledger *ledger, size_t *cursor) {
  size_t start = 0;
  for (const struct ledger_table *table = ledger->table; table != NULL; table = table->older) {
    while (*cursor - start < table->capacity) {
      if (UNLIKELY(*cursor % SLOTS_PER_SIGN_OF_PROGRESS == 0))
        lock_show_progress();
      const struct ledger_entry *entry = &table->slots[(*cursor)++ - start];
      if (entry->address != 0 && table_for(ledger, hash_of(ledger, entry->address)) == table)
        return entry;
    }
    start += table->capacity;
  }
  return NULL;
}

bool ledger_repair(struct ledger *ledger) {
  struct ledger_table *old = ledger->table;
  if (old == NULL)
    return true;
  struct ledger_table *table = new_table(old->order);
  if (table == NULL)
    return false;
  size_t cursor = 0;
  for (const struct ledger_entry *entry; (entry = ledger_next(ledger, &cursor)) != NULL;) {
    struct ledger_entry *slot = slot_for(table, hash_of(ledger, entry->address), entry->address);
    table->count += slot->address == 0;
    *slot = *entry;
  }
  install(ledger, table);
  free_table(old->older);
  free_table(old);
  return true;
}

void ledger_clear(struct ledger *ledger) {
  struct ledger_table *table = ledger->table;
  if (table == NULL)
    return;
  size_t cursor = 0;
  for (const struct ledger_entry *entry; (entry = ledger_next(ledger, &cursor)) != NULL;) {
    bitset_remove(ledger->bits, entry->address);
    lock_show_progress();
  }
  ledger->table = NULL; // first, so that a child forked now does not use it
  order_for_fork();
  free_table(table->older);
  free_table(table);
}
