#include "src/heap/mapping_set.h"

#include <search.h>

#include "src/heap/process.h"

#define HIGHEST_ADDRESS (UINT64_C(1) << 56)

// Mappings do not overlap, so any two that do are a range that is sought and one of its matches.
static int compare(const void *left, const void *right) {
  const struct live_mapping *a = left, *b = right;
  return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct live_mapping *any_within(const struct mapping_set *set, uint64_t start,
                                       uint64_t end) {
  struct live_mapping **node =
      tfind(&(struct live_mapping){start, end, .row = NULL}, &set->tree, compare);
  return node == NULL ? NULL : *node;
}

struct live_mapping *mapping_set_find(const struct mapping_set *set, uint64_t address) {
  return any_within(set, address, address + 1);
}

static void insert(struct mapping_set *set, const struct live_mapping *mapping) {
  if (tsearch(must_copy(mapping, sizeof *mapping), &set->tree, compare) == NULL)
    out_of_memory();
  mapping->row->users++;
  set->count++;
}

static void release(void *item) {
  struct live_mapping *mapping = item;
  mapping->row->users--;
  free(mapping);
}

// Until the next survey, it is taken to have its share of the resident pages.
static void keep_part(struct mapping_set *set, struct live_mapping part, uint64_t start,
                      uint64_t end) {
  if (start >= end)
    return;
  double share = (double)(end - start) / (double)(part.end - part.start);
  part.start = start;
  part.end = end;
  part.pages.resident = (int64_t)(share * (double)part.pages.resident);
  part.pages.forked = (int64_t)(share * (double)part.pages.forked);
  part.pages.counted = (int64_t)(share * (double)part.pages.counted);
  insert(set, &part);
}

static void remove_range(struct mapping_set *set, uint64_t start, uint64_t end) {
  for (struct live_mapping *mapping; (mapping = any_within(set, start, end)) != NULL;) {
    struct live_mapping whole = *mapping;
    tdelete(mapping, &set->tree, compare);
    set->count--;
    release(mapping);
    keep_part(set, whole, whole.start, start);
    keep_part(set, whole, end, whole.end);
  }
}

static bool is_range(uint64_t address, uint64_t size) {
  return address < HIGHEST_ADDRESS && size > 0 && size <= HIGHEST_ADDRESS - address;
}

static struct live_row *row_for(struct process *process, const struct site *site,
                                const struct wire_map *record) {
  static const uint8_t sources[] = {[WIRE_MAPPING_PRIVATE] = SOURCE_MMAP,
                                    [WIRE_MAPPING_SHARED] = SOURCE_MMAP,
                                    [WIRE_MAPPING_THREAD] = SOURCE_THREAD,
                                    [WIRE_MAPPING_ENDED_THREAD] = SOURCE_ENDED_THREAD};
  struct site key = {.stack = site->stack,
                     .thread = site->thread,
                     .cut = site->cut,
                     .entry = sources[record->kind]};
  return row_get(process, site_get(process, &key),
                 record->kind >= WIRE_MAPPING_THREAD ? ROW_THREAD_STACK : ROW_MAPPING,
                 record->weight > 1 ? process->interval : 0, false);
}

bool mapping_set_add(struct process *process, const struct wire_map *record) {
  const struct site *site = site_of_id(&process->rows, record->header.id);
  if (site == NULL || !is_range(record->address, record->size) || record->weight == 0 ||
      record->weight > WIRE_MAX_WEIGHT)
    return false;
  uint64_t end = record->address + record->size;
  remove_range(&process->mappings, record->address, end);
  if (record->kind <= WIRE_MAPPING_ENDED_THREAD) // a later release may add kinds
    insert(&process->mappings,
           &(struct live_mapping){record->address, end, record->time, record->weight,
                                  record->kind == WIRE_MAPPING_SHARED,
                                  .row = row_for(process, site, record)});
  return true;
}

bool mapping_set_remove(struct process *process, const struct wire_unmap *record) {
  if (!is_range(record->address, record->size))
    return false;
  remove_range(&process->mappings, record->address, record->address + record->size);
  return true;
}

struct walk {
  void (*visit)(struct live_mapping *mapping, void *context);
  void *context;
};

static void visit_node(const void *node, VISIT order, void *context) {
  const struct walk *walk = context;
  if (order == postorder || order == leaf) // tsearch's words for "in order"
    walk->visit(*(struct live_mapping *const *)node, walk->context);
}

void mapping_set_each(const struct mapping_set *set,
                      void (*visit)(struct live_mapping *mapping, void *context), void *context) {
  twalk_r(set->tree, visit_node, &(struct walk){visit, context});
}

void mapping_set_clear(struct mapping_set *set) {
  tdestroy(set->tree, release);
  *set = (struct mapping_set){0};
}

// With the tree's nodes, the allocator's headers and the copy that a survey makes.
size_t mapping_set_memory(const struct mapping_set *set) {
  enum { PER_MAPPING = 224 };
  return set->count * PER_MAPPING;
}
