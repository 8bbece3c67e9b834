// A treap: a search tree by address that is also a heap by a hash of each node's index, and so has
// logarithmic depth in whatever order mappings come. A child of fork can rebuild the links from the
// nodes alone.
//
// Most calls of munmap concern no recorded mapping, and find that out without the lock: they search
// the tree, and believe the result only if `version` stood still meanwhile.
#include "src/preload/ledger/mapping_table.h"

#include <sys/mman.h>

#include "src/common/hash.h"
#include "src/preload/os/fork_order.h"
#include "src/preload/os/sys.h"

enum { FIRST_CAPACITY = 64, LARGEST_CAPACITY = 1 << 24, LONGEST_SEARCH = 128 };

#define READ_RACILY(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

struct node {
  struct mapping mapping; // its `end` is 0 while the node is free
  uint32_t lower, higher; // indices; 0 is none. `higher` also links the free nodes
};

struct mapping_pool {
  uint32_t capacity, used, root, first_free;
  struct node nodes[];
};

static size_t pool_size(uint32_t capacity) {
  return sizeof(struct mapping_pool) + capacity * sizeof(struct node);
}

static struct mapping_pool *pool_of(const struct mapping_table *table) {
  // Pairs with the release in grow.
  return atomic_load_explicit(&table->pool, memory_order_acquire);
}

// Both orderings pair with the acquires in mapping_table_may_overlap.
static void begin_change(struct mapping_table *table) {
  uint32_t version = atomic_load_explicit(&table->version, memory_order_relaxed);
  atomic_store_explicit(&table->version, version | 1, memory_order_relaxed);
  atomic_thread_fence(memory_order_release);
}

static void end_change(struct mapping_table *table) {
  uint32_t version = atomic_load_explicit(&table->version, memory_order_relaxed);
  atomic_store_explicit(&table->version, version + 1, memory_order_release);
}

bool mapping_table_may_overlap(const struct mapping_table *table, uintptr_t start, uintptr_t end) {
  uint32_t version = atomic_load_explicit(&table->version, memory_order_acquire);
  const struct mapping_pool *pool = pool_of(table);
  uint32_t index = pool == NULL ? 0 : READ_RACILY(pool->root);
  for (int steps = 0; index != 0; steps++) {
    if (steps == LONGEST_SEARCH || index >= READ_RACILY(pool->capacity))
      return true;
    const struct node *node = &pool->nodes[index];
    if (end <= READ_RACILY(node->mapping.start))
      index = READ_RACILY(node->lower);
    else if (start >= READ_RACILY(node->mapping.end))
      index = READ_RACILY(node->higher);
    else
      return true;
  }
  atomic_thread_fence(memory_order_acquire);
  return version % 2 != 0 || version != atomic_load_explicit(&table->version, memory_order_relaxed);
}

struct mapping *mapping_table_next(const struct mapping_table *table, uintptr_t address) {
  struct mapping_pool *pool = pool_of(table);
  struct mapping *found = NULL;
  for (uint32_t index = pool == NULL ? 0 : pool->root; index != 0;) {
    struct node *node = &pool->nodes[index];
    if (node->mapping.end > address)
      found = &node->mapping;
    index = node->mapping.end > address ? node->lower : node->higher;
  }
  return found;
}

struct mapping *mapping_table_find(const struct mapping_table *table, uintptr_t address) {
  struct mapping_pool *pool = pool_of(table);
  for (uint32_t index = pool == NULL ? 0 : pool->root; index != 0;) {
    struct node *node = &pool->nodes[index];
    if (address < node->mapping.start)
      index = node->lower;
    else if (address >= node->mapping.end)
      index = node->higher;
    else
      return &node->mapping;
  }
  return NULL;
}

static uint32_t *link_towards(struct node *node, uintptr_t address) {
  return address < node->mapping.start ? &node->lower : &node->higher;
}

static void link_node(struct mapping_pool *pool, uint32_t index) {
  struct node *nodes = pool->nodes;
  uintptr_t address = nodes[index].mapping.start;
  uint32_t *link = &pool->root;
  while (*link != 0 && hash_mix(*link) > hash_mix(index))
    link = link_towards(&nodes[*link], address);
  // The subtree that was there is split between the new node's two children.
  uint32_t rest = *link, *lower = &nodes[index].lower, *higher = &nodes[index].higher;
  *link = index;
  while (rest != 0) {
    uint32_t **side = nodes[rest].mapping.start < address ? &lower : &higher;
    **side = rest;
    *side = link_towards(&nodes[rest], address);
    rest = **side;
  }
  *lower = *higher = 0;
}

static void free_node(struct mapping_pool *pool, uint32_t index) {
  pool->nodes[index].mapping.end = 0;
  order_for_fork();
  pool->nodes[index].higher = pool->first_free;
  pool->first_free = index;
}

static void remove_node(struct mapping_pool *pool, uint32_t index) {
  struct node *nodes = pool->nodes;
  uint32_t *link = &pool->root, lower = nodes[index].lower, higher = nodes[index].higher;
  while (*link != index)
    link = link_towards(&nodes[*link], nodes[index].mapping.start);
  while (lower != 0 && higher != 0) {
    bool lower_wins = hash_mix(lower) > hash_mix(higher);
    *link = lower_wins ? lower : higher;
    link = lower_wins ? &nodes[lower].higher : &nodes[higher].lower;
    *(lower_wins ? &lower : &higher) = *link;
  }
  *link = lower | higher;
  free_node(pool, index);
}

static struct mapping_pool *grow(struct mapping_table *table) {
  struct mapping_pool *old = pool_of(table);
  uint32_t capacity = old == NULL ? FIRST_CAPACITY : 2 * old->capacity;
  struct mapping_pool *pool = capacity > LARGEST_CAPACITY ? NULL : sys_map(pool_size(capacity));
  if (pool == NULL)
    return NULL;
  pool->used = 1;
  if (old != NULL)
    memcpy(pool, old, pool_size(old->capacity));
  pool->capacity = capacity;
  atomic_store_explicit(&table->pool, pool, memory_order_release);
  order_for_fork();
  if (old != NULL) // not unmapped, since a search without the lock may be reading it
    SYS(madvise, old, pool_size(old->capacity), MADV_DONTNEED);
  return pool;
}

static bool insert(struct mapping_table *table, struct mapping mapping) {
  struct mapping_pool *pool = pool_of(table);
  if (pool == NULL || (pool->first_free == 0 && pool->used == pool->capacity))
    pool = grow(table);
  if (pool == NULL)
    return false;
  uint32_t index = pool->first_free != 0 ? pool->first_free : pool->used++;
  struct node *node = &pool->nodes[index];
  pool->first_free = node->higher;
  uintptr_t end = mapping.end;
  mapping.end = 0;
  node->mapping = mapping;
  order_for_fork();
  node->mapping.end = end;
  link_node(pool, index);
  return true;
}

bool mapping_table_add(struct mapping_table *table, const struct mapping *mapping) {
  begin_change(table);
  bool added = insert(table, *mapping);
  end_change(table);
  return added;
}

bool mapping_table_cut(struct mapping_table *table, struct mapping *mapping, uintptr_t start,
                       uintptr_t end) {
  struct mapping above = *mapping;
  above.start = end;
  bool done = true;
  begin_change(table);
  if (start > mapping->start) {
    mapping->end = start;
    order_for_fork();
    done = above.start >= above.end || insert(table, above);
  } else if (end < mapping->end) {
    mapping->start = end;
  } else {
    struct mapping_pool *pool = pool_of(table);
    remove_node(pool, (uint32_t)((struct node *)mapping - pool->nodes));
  }
  end_change(table);
  return done;
}

void mapping_table_repair(struct mapping_table *table) {
  struct mapping_pool *pool = pool_of(table);
  begin_change(table);
  if (pool != NULL)
    pool->root = pool->first_free = 0;
  for (uint32_t index = 1; pool != NULL && index < pool->used; index++)
    (pool->nodes[index].mapping.end != 0 ? link_node : free_node)(pool, index);
  end_change(table);
}
