// Linear probing from a slot chosen by the bitset's key, so all entries that share a bit lie in one
// run of slots. A fork in mid-change sees each other entry whole, though perhaps twice or beyond a
// gap; ledger_repair rehashes them.
#include "src/preload/ledger/ledger.h"

#include <sys/mman.h>

#include "src/preload/os/fork_order.h"
#include "src/preload/os/lock.h"
#include "src/preload/os/sys.h"

enum { SMALLEST_ORDER = 7, SMALLEST_TO_SHRINK = 1 << 14, ORDER_LIMIT = 64 };
enum { SLOTS_PER_SIGN_OF_PROGRESS = 4096 };

// From 4 MiB on, a search would miss the TLB as well as the cache.
enum { HUGE_PAGES_FROM_ORDER = 17 };

struct ledger_table {
  size_t count, capacity;
  unsigned order; // log2 of the capacity
  _Alignas(32) struct ledger_entry slots[];
};

static size_t table_size(size_t capacity) {
  return sizeof(struct ledger_table) + capacity * sizeof(struct ledger_entry);
}

static size_t home_at_order(unsigned order, uint64_t key) {
  return key * HASH_GOLDEN >> (64 - order);
}

static size_t home_of(const struct ledger_table *table, uint64_t key) {
  return home_at_order(table->order, key);
}

// The table may be unmapped meanwhile, which a prefetch does not mind.
void ledger_prefetch(const struct ledger *ledger, uintptr_t address) {
  uintptr_t hint = atomic_load_explicit(&ledger->hint, memory_order_relaxed);
  unsigned order = hint % ORDER_LIMIT;
  if (order == 0)
    return;
  uintptr_t slot =
      hint - order + table_size(home_at_order(order, bitset_key(ledger->bits, address)));
  __builtin_prefetch((const void *)slot);
  __builtin_prefetch((const void *)(slot + 2 * sizeof(struct ledger_entry)));
}

// The slot that holds `address`, or the empty one where it belongs.
static struct ledger_entry *slot_for(const struct bitset *bits, struct ledger_table *table,
                                     uintptr_t address) {
  size_t i = home_of(table, bitset_key(bits, address));
  while (table->slots[i].address != address && table->slots[i].address != 0)
    i = (i + 1) & (table->capacity - 1);
  return &table->slots[i];
}

static void write_slot(struct ledger_entry *slot, struct ledger_entry entry) {
  uintptr_t address = entry.address;
  slot->address = entry.address = 0;
  order_for_fork();
  *slot = entry;
  order_for_fork();
  slot->address = address;
  order_for_fork();
}

static bool rebuild(struct ledger *ledger, unsigned order) {
  struct ledger_table *old = ledger->table, *table = sys_map(table_size((size_t)1 << order));
  if (table == NULL)
    return false;
  if (order >= HUGE_PAGES_FROM_ORDER)
    SYS(madvise, table, table_size((size_t)1 << order), MADV_HUGEPAGE);
  table->order = order;
  table->capacity = (size_t)1 << order;
  size_t cursor = 0;
  for (const struct ledger_entry *entry; (entry = ledger_next(ledger, &cursor)) != NULL;) {
    struct ledger_entry *slot = slot_for(ledger->bits, table, entry->address);
    table->count += slot->address == 0;
    *slot = *entry;
  }
  order_for_fork();
  ledger->table = table;
  atomic_store_explicit(&ledger->hint, (uintptr_t)table + order, memory_order_relaxed);
  if (old != NULL)
    sys_unmap(old, table_size(old->capacity));
  return true;
}

static bool make_room(struct ledger *ledger) {
  const struct ledger_table *table = ledger->table;
  if (table == NULL)
    return rebuild(ledger, SMALLEST_ORDER);
  if (table->count < table->capacity / 8 * 5)
    return true;
  return rebuild(ledger, table->order + 1) || table->count < table->capacity / 16 * 15;
}

bool ledger_put(struct ledger *ledger, const struct ledger_entry *entry) {
  if (!make_room(ledger) || !bitset_add(ledger->bits, entry->address))
    return false;
  struct ledger_entry *slot = slot_for(ledger->bits, ledger->table, entry->address);
  ledger->table->count += slot->address == 0;
  write_slot(slot, *entry);
  return true;
}

const struct ledger_entry *ledger_find(const struct ledger *ledger, uintptr_t address) {
  if (ledger->table == NULL)
    return NULL;
  const struct ledger_entry *slot = slot_for(ledger->bits, ledger->table, address);
  return slot->address == 0 ? NULL : slot;
}

// Empties a slot, and pulls back each later entry whose search would otherwise stop there.
static void close_hole(struct ledger *ledger, size_t hole) {
  struct ledger_table *table = ledger->table;
  size_t mask = table->capacity - 1;
  for (size_t i = (hole + 1) & mask; table->slots[i].address != 0; i = (i + 1) & mask) {
    size_t home = home_of(table, bitset_key(ledger->bits, table->slots[i].address));
    if (((i - home) & mask) >= ((i - hole) & mask)) {
      write_slot(&table->slots[hole], table->slots[i]);
      hole = i;
    }
  }
  table->slots[hole].address = 0;
  table->count--;
  order_for_fork();
}

static bool holds_key(const struct ledger *ledger, uint64_t key) {
  const struct ledger_table *table = ledger->table;
  size_t mask = table->capacity - 1;
  for (size_t i = home_of(table, key); table->slots[i].address != 0; i = (i + 1) & mask)
    if (bitset_key(ledger->bits, table->slots[i].address) == key)
      return true;
  return false;
}

bool ledger_take(struct ledger *ledger, uintptr_t address, struct ledger_entry *out) {
  const struct ledger_entry *slot = ledger_find(ledger, address);
  if (slot == NULL)
    return false;
  *out = *slot;
  const struct ledger_table *table = ledger->table;
  close_hole(ledger, (size_t)(slot - table->slots));
  if (!holds_key(ledger, bitset_key(ledger->bits, address)))
    bitset_remove(ledger->bits, address);
  // At one exact count, so that a failure is not retried on every call.
  if (table->capacity >= SMALLEST_TO_SHRINK && table->count == table->capacity / 32)
    rebuild(ledger, table->order - 2);
  return true;
}

size_t ledger_count(const struct ledger *ledger) {
  return ledger->table == NULL ? 0 : ledger->table->count;
}

const struct ledger_entry *ledger_next(const struct ledger *ledger, size_t *cursor) {
  const struct ledger_table *table = ledger->table;
  while (table != NULL && *cursor < table->capacity) {
    if (UNLIKELY(*cursor % SLOTS_PER_SIGN_OF_PROGRESS == 0))
      lock_show_progress();
    if (table->slots[(*cursor)++].address != 0)
      return &table->slots[*cursor - 1];
  }
  return NULL;
}

bool ledger_repair(struct ledger *ledger) {
  return ledger->table == NULL || rebuild(ledger, ledger->table->order);
}
